# Undo a known blur, then classify the digit. The equilibrium and the linear MMSE (Wiener) filter share one Gaussian
# prior, and the equilibrium also holds the image to [0, 1]. Neither paper has this experiment.
#
# The settings were chosen at seeds 0 and 1, on validation digits at the training levels. The clipped ridge filter's
# ridge has the lowest loss of seven from 1e-6 to 1e-2. The Wiener filter does no better if it assumes a third of the
# true noise, or three times as much. Each model did best at a rate of 1e-2, where 4 epochs match 8 at 3e-3.
# An earlier prototype was scored under shift. There the equilibrium led by half a point, and trailed with a wrong σ.
#
# Only the classifier is learnt, so this says nothing about a trained cell, or about images that seldom reach 0 or 1.
name: deblurring
run: [deblurring_again]
mnist: {source: download}

variants:
  deq_mmse:
    policy: equilibrium
    label: Wiener DEQ
    train: &prior {recipe: {class: "deqlab.training.image_prior:ImagePrior"}}
  mmse: {label: Wiener filter, model: {class: "deqlab.models.deblurring:LinearMmse"}, train: *prior}
  mmse_clipped: # knows all that the DEQ does, and is where the DEQ starts
    {label: clipped Wiener filter, model: {class: "deqlab.models.deblurring:ClippedMmse"}, train: *prior}
  wiener_clipped: {label: clipped ridge filter, model: {class: "deqlab.models.deblurring:ClippedWiener", ridge: 3.0e-5}}

experiments:
  deblurring_again:
    title: Known blur, with one prior
    question: Does an equilibrium undo it better than a linear filter with the same prior?
    # The digits are blurred on a grid that is four times finer, so no model inverts the matrix that made the data.
    # The two differ by 1.9% of the image at σ = 2, and by 0.3% at 5.5. The noise is 1.5%.
    task: {class: "deqlab.tasks.known_blur:KnownBlur", oversampling: 4, max_train: 16000, max_test: 4000}
    cell: {class: "deqlab.models.deblurring:PosteriorCell"}
    variants: [deq_mmse, mmse, mmse_clipped, wiener_clipped]
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513, 514]
    train_levels: [2, 2.5, 3, 3.5]
    test_levels: [2, 3.5, 4, 4.5, 5, 5.5]
    shifts:
      told_too_little: {task: {sigma_error: -0.1}, levels: [4, 5]}
      told_too_much: {task: {sigma_error: 0.1}, levels: [4, 5]}
    solver: {method: anderson, tol: 1.0e-3, max_iter: 100, stop: relative}
    gradient: {method: jacobian_free, advance: false} # the cell has no weights, so no gradient passes through it
    train: {lr: 1.0e-2, weight_decay: 1.0e-3, batch_size: 100, epochs: 4, schedule: cosine}
    search: {enabled: true, seed: 0, grid: {lr: [3.0e-3, 1.0e-2, 3.0e-2]}}
    validations: 4
    validation_examples: 500
    pictures: {variant: deq_mmse, iterations: [1, 3, 10, 100], levels: [2, 4, 5.5]}
    probes: []
    gram: null
    paper_claims: false
    primary: [equilibrium_beats_mmse]
    hypotheses:
      equilibrium_beats_mmse:
        {variant: deq_mmse, baseline: mmse, above: 0, half_width: 0.005,
         statement: "With the same prior, the equilibrium beats the linear filter"}
      equilibrium_beats_clipped_mmse: {variant: deq_mmse, baseline: mmse_clipped, above: 0}
      equilibrium_beats_clipped_wiener: {variant: deq_mmse, baseline: wiener_clipped, above: 0}
      leads_without_shift: {variant: deq_mmse, baseline: mmse, levels: training, above: 0}
      leads_if_told_too_little: {variant: deq_mmse, baseline: mmse, shift: told_too_little, above: 0}
      leads_if_told_too_much: {variant: deq_mmse, baseline: mmse, shift: told_too_much, above: 0}
    resources: {train_minutes: 15, other_minutes: 15}
