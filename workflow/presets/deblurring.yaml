# The second paper's cell on the first paper's task: undo a known blur, then classify the digit.
name: deblurring
run: [deblurring]
mnist: {source: download}

variants:
  admm10: {policy: fixed, depth: 10, label: 10 ADMM steps}
  gradient30: {policy: fixed, depth: 30, label: 30 gradient steps, cell: {class: "deqlab.models.deblurring:GradientCell"}}
  mmse: # the best linear filter, from the sharp training digits' mean and covariance
    label: Wiener filter
    model: {class: "deqlab.models.deblurring:LinearMmse"}
    train: {recipe: {class: "deqlab.training.image_prior:ImagePrior"}}
  wiener_clipped: # knows what the cell knows: that no pixel is negative. Its ridge was chosen on familiar validation digits.
    {label: Clipped ridge filter, model: {class: "deqlab.models.deblurring:ClippedWiener", ridge: 3.0e-5}}
  blurred: {label: No deblurring, model: {class: "deqlab.models.deblurring:Blurred"}}
  blurred_all:
    label: No deblurring, trained on all blurs
    model: {class: "deqlab.models.deblurring:Blurred"}
    train_levels: [2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5]

experiments:
  deblurring:
    title: Known blur
    question: Does an equilibrium undo it better than a filter?
    task: {class: "deqlab.tasks.known_blur:KnownBlur", max_train: 16000, max_test: 2000}
    cell: {class: "deqlab.models.deblurring:AdmmCell"}
    variants: [deq, admm10, gradient30, mmse, wiener_clipped, blurred, blurred_all]
    seeds: [100, 101, 102]
    train_levels: [2, 2.5, 3, 3.5]
    test_levels: [2, 3.5, 4, 4.5, 5, 5.5]
    shifts:
      told_too_little: {task: {sigma_error: -0.1}, levels: [4, 5]}
      told_too_much: {task: {sigma_error: 0.1}, levels: [4, 5]}
    solver: {method: picard, tol: 1.0e-3, max_iter: 80, stop: relative, at_cap: last}
    gradient: {method: jacobian_free} # the cell has no weights, so no gradient passes through it
    train: {lr: 3.0e-3, weight_decay: 1.0e-3, batch_size: 100, epochs: 8, schedule: cosine}
    validations: 4
    pictures: {variant: deq, iterations: [1, 3, 10, 80], levels: [2, 4, 5.5]}
    eval_batch_size: 100
    probes: []
    gram: null
    paper_claims: false
    hypotheses:
      equilibrium_beats_mmse: {variant: deq, baseline: mmse, above: 0, statement: Under stronger blur the equilibrium beats the Wiener filter}
      equilibrium_beats_clipped_wiener: {variant: deq, baseline: wiener_clipped, above: 0, statement: Under stronger blur the equilibrium beats the clipped ridge filter}
      equilibrium_beats_ten_steps: {variant: deq, baseline: admm10, above: 0, statement: Under stronger blur the equilibrium beats ten steps towards it}
      equilibrium_beats_seeing_all: {variant: deq, baseline: blurred_all, above: 0, statement: Under stronger blur the equilibrium beats training on that blur}
