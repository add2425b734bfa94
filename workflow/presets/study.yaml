# The published study, in three parts. Each part's seeds, sizes and primary claims were committed before its seeds ran.
# docs/results/results.md has the results. Seeds start at 100, 300 and 500, since lower ones were used in pilots.
# Without internet access, name a folder of the MNIST files as mnist.source.
# The study ran with some settings that are no longer the defaults: `decay_after_warmup`, `at_cap`, `advance`,
# `test_segments` and `backward`. They are written out, so that this file describes the published jobs.
include: [paper_mnist, paper_copy, paper_rewrite, deblurring, equal_compute] # the third part
name: study
run: [blurry_mnist, depth_ladder, copy, rewrite, prefix_sums, mixup, short_mnist, deblurring, long_copy, mazes,
      paper_mnist, paper_copy, paper_copy_shared, paper_rewrite, deblurring_again, equal_compute, equal_compute_kruskal, bounds]
mnist: {source: download}

variants:
  depth3: {policy: fixed, depth: 3}
  depth10: {policy: fixed, depth: 10}
  untied3: {policy: untied, depth: 3}
  phantom: {policy: equilibrium, gradient: {method: phantom, advance: false}}
  jfb: {policy: equilibrium, gradient: {method: jacobian_free, advance: false}}

  shallow_mixed: {policy: fixed, depth: 1, label: depth 1 with mixup, train: {mixup: 1.0}}
  fixed_mixed: {policy: fixed, label: depth 30 with mixup, train: {mixup: 1.0}}
  small_cnn: {label: CNN, model: {class: "deqlab.models.baselines:CNN", width: 8}}

  admm10: {policy: fixed, depth: 10, label: 10 solver steps}
  wiener: {label: untuned ridge filter, model: {class: "deqlab.models.deblurring:Wiener"}}
  wiener_sharp: {label: sharper ridge filter, model: {class: "deqlab.models.deblurring:Wiener", ridge: 1.0e-5}}
  wiener_clipped: # of the ridges 1e-6, 1e-5, 3e-5, 1e-4, 3e-4, 1e-3 and 1e-2, the best on familiar validation digits at seeds 0 to 2
    {label: clipped ridge filter, model: {class: "deqlab.models.deblurring:ClippedWiener", ridge: 3.0e-5}}
  mmse:
    label: Wiener filter
    model: {class: "deqlab.models.deblurring:LinearMmse"}
    train: {recipe: {class: "deqlab.training.image_prior:ImagePrior"}}
  blurred: {label: no deblurring, model: {class: "deqlab.models.deblurring:Blurred"}}
  blurred_all:
    label: training on all blurs
    model: {class: "deqlab.models.deblurring:Blurred"}
    train_levels: [2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5]

  depth4: {policy: fixed, depth: 4}
  deq_paper: # half of its updates as a stack of six layers, and half with the implicit gradient
    policy: equilibrium
    label: DEQ trained as by Liang et al.
    solver: {method: anderson, max_iter: 24, at_cap: best}
    backward: {method: anderson, tol: 0.02, max_iter: 12}
    pretrain:
      depth: 6
      train:
        {optimizer: adamw, optimizer_options: {betas: [0.9, 0.99]}, lr: 5.0e-3, weight_decay: 0.01, clip_norm: 1,
         batch_size: 16, batch_by_level: true, steps: 2000, schedule: cosine, warmup_steps: 150, penalty: 0.2,
         decay_after_warmup: false}
    train: {steps: 2000, penalty: 0.2}

  truncated: {policy: fixed, label: last 6 steps, gradient: &last_steps {method: truncated, steps: 6}}
  one_step: {policy: fixed, label: last step, gradient: {method: truncated, steps: 1}}
  # Without this penalty the cell learns to oscillate, and a DEQ never stops early.
  deq_settling: {policy: equilibrium, label: settling DEQ, train: &settling {jacobian_penalty: 0.03}}
  truncated_settling: {policy: fixed, label: settling fixed depth, gradient: *last_steps, train: *settling}
  implicit:
    policy: equilibrium
    label: implicit gradient
    solver: {max_iter: 32}
    backward: {method: anderson, tol: 1.0e-2, max_iter: 25}
    train: *settling
  progressive: {policy: fixed, label: progressive loss, gradient: {method: progressive}}
  supervised: # two segments of half the depth, so the same batches and calls of the cell as the others
    policy: fixed
    label: deep supervision
    depth: 16
    train: {segments: 2, test_segments: 1, steps: 5000, warmup_steps: 200}

experiments:
  blurry_mnist:
    variants: [deq, fixed, stochastic, shallow]
    # On 12 earlier seeds the effect had a standard deviation of 2.4 points, so 26 should give ±1 point.
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112,
            113, 114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125]
    solver: {ridge_mode: absolute, stop: step, tol: 1.0e-3}
    backward: {method: anderson, max_iter: 30, ridge_mode: absolute, stop: step, tol: 4.2e-8}
    train: {lr: 1.0e-3, batch_size: 500, epochs: 60, decay_every_epochs: 50} # the paper gives no epoch count
    gram: {test_examples: null}
    min_accuracy: 0.9
    # The Gram claims take the per-step reading, since pilots showed that the pooled one misses the blur.
    primary: [deq_better_ood/deq, beats_depth_one/deq, deq_deviation_falls_per_step/deq, gram_contrast_per_step]
    resources: &resources {train_minutes: 60, other_minutes: 20}

  depth_ladder:
    like: blurry_mnist
    title: Depth ladder
    question: From which depth on, and under which shifts, does depth hurt?
    variants: [shallow, depth3, depth10, fixed, untied3, deq_scaled]
    seeds: [200, 201, 202, 203, 204, 205, 206, 207, 208, 209]
    snapshots: 6
    shifts: # noise, rotation and fading act on sharp digits, which are themselves new to these models
      restored: {task: {shift: blur_restored, reference_blur: 3.5}, levels: [4, 4.5, 5, 5.5]}
      noisy: {task: {shift: noise}, levels: [0.2, 0.4, 0.6]}
      turned: {task: {shift: rotation}, levels: [15, 30, 45]}
      faded: {task: {shift: contrast}, levels: [0.4, 0.6, 0.8]}
    probes: []
    gram: {both_definitions: true, train_examples: 10000, test_examples: 1000}
    primary: []
    hypotheses:
      depth_fits_better: {variant: deq_scaled, baseline: shallow, levels: training, above: 0}
      three_layers_help: {variant: depth3, baseline: shallow, above: 0}
      untying_helps: {variant: untied3, baseline: depth3, above: 0}
      depth_helps_restored: {variant: deq_scaled, baseline: shallow, shift: restored, above: 0}
      depth_helps_noisy: {variant: deq_scaled, baseline: shallow, shift: noisy, above: 0}
      depth_helps_turned: {variant: deq_scaled, baseline: shallow, shift: turned, above: 0}
      depth_helps_faded: {variant: deq_scaled, baseline: shallow, shift: faded, above: 0}

  # The settings of the next three were chosen on timings and the DEQ's in-distribution validation accuracy, at seeds
  # 0 to 3: from two recipes each for Copy and Rewrite, and four for prefix sums. The baselines got no tuning.
  # To keep the levels off the floor, one unrolled model at seed 0 was scored on shifted validation strings. It got
  # 32, 2 and 0% at lengths 9, 10 and 11, and 53 and 44% at 3 and 4 rules.

  copy: # the paper has width 384, lengths 10 to 40 tested up to 80, and 200,000 + 200,000 updates
    task: {train_size: 20000, validation_size: 200, test_size: 500, greedy_size: 10}
    cell: {positions: learned, max_positions: 22}
    variants: [deq, fixed, shallow]
    # Twenty give ±2 points up to a standard deviation of 4.3, twice that of pilots that shared 87% of their updates.
    seeds: &twenty [100, 101, 102, 103, 104, 105, 106, 107, 108, 109,
                    110, 111, 112, 113, 114, 115, 116, 117, 118, 119]
    train_levels: [3, 4, 5, 6, 7, 8]
    test_levels: [3, 4, 5, 6, 7, 8, 9, 10]
    pretrain: {depth: 6, train: {lr: 8.0e-3, steps: 2500, warmup_steps: 100, decay_after_warmup: false}}
    train: {lr: 4.0e-3, steps: 2500, warmup_steps: 100, decay_after_warmup: false}
    gram: null
    primary: [deq_better_ood/deq]
    resources: *resources

  # The paper has width 384, 1 to 4 rules of three to five tokens tested up to 8, and 20,000 + 200,000 updates.
  # At width 48 and these updates, a model does not learn strings longer than 4.
  rewrite:
    task: {test_size: 500, greedy_size: 10}
    cell: {positions: learned, max_positions: 32}
    variants: [deq, fixed, shallow]
    seeds: *twenty
    pretrain: {depth: 4, train: {lr: 6.0e-3, steps: 3000, decay_after_warmup: false}}
    train: {lr: 4.0e-3, steps: 3000, warmup_steps: 100, decay_after_warmup: false}
    gram: null
    primary: [deq_better_ood/deq]
    resources: *resources

  prefix_sums:
    variants: [deq, phantom, jfb, fixed, stochastic, shallow]
    seeds: *twenty
    train_levels: [2, 3, 4, 5, 6, 7, 8]
    test_levels: [8, 16, 64, 256]
    solver: {at_cap: best}
    pretrain: {train: {steps: 400, warmup_steps: 25, decay_after_warmup: false}}
    # The implicit gradient fails at high learning rates.
    train: {lr: 5.0e-4, steps: 400, warmup_steps: 25, decay_after_warmup: false}
    budgets: [8, 16, 32, 64, 128, 256, 512]
    primary: [deq_better_at_equal_budget/deq]

  # The second part: when does an equilibrium help? `half_width` is a claim's planned precision.
  # Pilots at seeds 0 to 4 chose the levels, the mazes' damping and penalty, and the numbers of seeds, on validation
  # data of the shifted sizes. `deblurring` and `short_mnist` were piloted on their test digits. In the pilots the
  # equilibrium led the untuned ridge filter by 13 points, the DEQ led on Copy by 1, and the last 6 steps trailed the full
  # gradient by 19 and led the last step by 78.

  mixup: # the ladder's models and training, on new seeds
    like: blurry_mnist
    title: Mixup under blur
    question: Does training on blends of digits remove depth's loss?
    variants: [deq_scaled, fixed, shallow, fixed_mixed, shallow_mixed]
    seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 313,
            314, 315, 316, 317, 318, 319, 320, 321, 322, 323, 324, 325, 326, 327]
    probes: []
    gram: null
    paper_claims: false
    primary: [deq_beats_depth_30, mixup_helps_depth_more]
    hypotheses:
      deq_beats_depth_30:
        {variant: deq_scaled, baseline: fixed, above: 0, half_width: 0.02,
         statement: The DEQ with our solver beats depth 30}
      mixup_helps_depth_more:
        {variant: fixed_mixed, baseline: shallow_mixed, minus: {variant: fixed, baseline: shallow}, above: 0,
         half_width: 0.02, statement: Mixup helps depth 30 more than depth 1}
      depth_helps_with_mixup: {variant: fixed_mixed, baseline: shallow_mixed, above: 0}
      deq_beats_depth_one: {variant: deq_scaled, baseline: shallow, above: 0}

  short_mnist: # when depth starts to hurt, what ordinary networks do, and the Gram claims where solves converge
    like: blurry_mnist
    title: Short training
    question: When does depth start to hurt, and how do ordinary networks do?
    task: {max_test: 2000}
    variants: [deq, fixed, shallow, linear, mlp, small_cnn]
    seeds: &fifteen [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 313, 314]
    solver: {ridge_mode: scaled, stop: residual, max_iter: 200}
    backward: {ridge_mode: scaled, stop: relative, tol: 1.0e-3}
    train: {epochs: 12}
    snapshots: 12
    probes: []
    gram: {train_examples: 10000, test_examples: 1000}
    min_accuracy: 0.8
    primary: []
    hypotheses:
      depth_one_beats_linear: {variant: shallow, baseline: linear, above: 0}
      deq_beats_mlp: {variant: deq, baseline: mlp, above: 0}
      deq_beats_cnn: {variant: deq, baseline: small_cnn, above: 0}

  deblurring:
    title: Known blur
    question: Does an equilibrium undo it better than a filter?
    task: {class: "deqlab.tasks.known_blur:KnownBlur", max_train: 16000, max_test: 4000}
    cell: {class: "deqlab.models.deblurring:AdmmCell"}
    variants: [deq, admm10, wiener, wiener_sharp, blurred, blurred_all, wiener_clipped, mmse]
    seeds: *fifteen
    train_levels: [2, 2.5, 3, 3.5]
    test_levels: [2, 3.5, 4, 4.5, 5, 5.5]
    shifts:
      told_too_little: {task: {sigma_error: -0.1}, levels: [4, 5]}
      told_too_much: {task: {sigma_error: 0.1}, levels: [4, 5]}
    solver: {method: picard, tol: 1.0e-3, max_iter: 80, stop: relative, at_cap: last}
    backward: &backward {method: anderson, tol: 1.0e-3, max_iter: 30, stop: relative}
    gradient: {method: jacobian_free, advance: false} # the cell has no weights, so no gradient passes through it
    train: {lr: 3.0e-3, weight_decay: 1.0e-3, batch_size: 100, epochs: 8, schedule: cosine}
    validations: 4
    pictures: {variant: deq, iterations: [1, 3, 10, 80], levels: [2, 4, 5.5]}
    eval_batch_size: 100
    probes: []
    gram: null
    paper_claims: false
    primary: [equilibrium_beats_wiener]
    hypotheses:
      equilibrium_beats_wiener:
        {variant: deq, baseline: wiener, above: 0, half_width: 0.015,
         statement: The equilibrium beats an untuned ridge filter}
      equilibrium_beats_sharp_wiener: {variant: deq, baseline: wiener_sharp, above: 0}
      equilibrium_beats_ten_steps: {variant: deq, baseline: admm10, above: 0}
      equilibrium_beats_seeing_all: {variant: deq, baseline: blurred_all, above: 0}
      leads_if_told_too_little: {variant: deq, baseline: wiener, shift: told_too_little, above: 0}
      leads_if_told_too_much: {variant: deq, baseline: wiener, shift: told_too_much, above: 0}
      # Controls that were added after the results above were known, with their two variants.
      equilibrium_beats_mmse:
        {variant: deq, baseline: mmse, above: 0, statement: DEQ beats the Wiener filter (a control added afterwards)}
      equilibrium_beats_clipped_wiener:
        {variant: deq, baseline: wiener_clipped, above: 0,
         statement: DEQ beats the clipped ridge filter (a control added afterwards)}
    resources: *resources

  long_copy:
    title: Long Copy
    question: Does a DEQ beat a fixed depth on longer strings than both trained on?
    task: {class: "deqlab.tasks.copy:SequenceCopy", train_size: 13000, validation_size: 200, test_size: 400, greedy_size: 5, lookup: 3}
    cell: {class: "deqlab.models.transformer:TransformerCell", width: 48, heads: 4, expansion: 2, positions: windows}
    variants: [deq, fixed, deq_paper, depth4, shallow]
    seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 313, 314, 315]
    train_levels: [10, 15, 20, 25, 30, 35, 40]
    test_levels: [20, 40, 60, 80]
    depth: 8 # the DEQ's cap, which its solves reach
    solver: {method: picard, tol: 1.0e-2, max_iter: 8, stop: relative, at_cap: last}
    backward: *backward
    gradient: {method: phantom, steps: 3, damping: 0.8, advance: true}
    train:
      {optimizer: adamw, optimizer_options: {betas: [0.9, 0.99]}, lr: 5.0e-3, weight_decay: 0.01, clip_norm: 1,
       batch_size: 16, batch_by_level: true, steps: 4000, schedule: cosine, warmup_steps: 150, decay_after_warmup: false}
    # Seed 0 preferred 0.01 for fixed depth, but there two of three further seeds learnt nothing: a weak baseline.
    search: {enabled: true, seed: 0, grid: {lr: [1.0e-3, 2.5e-3, 5.0e-3]}}
    validations: 5
    validation_examples: 50
    eval_batch_size: 25
    probes: [long]
    gram: null
    paper_claims: false
    primary: [deq_beats_twin, deq_loses_less]
    hypotheses:
      deq_beats_twin:
        {variant: deq, baseline: fixed, above: 0, half_width: 0.03, statement: A DEQ beats its fixed-depth twin}
      deq_loses_less:
        {variant: deq, baseline: fixed, probe: long, minus: {variant: deq, baseline: fixed, probe: native}, above: 0,
         statement: The DEQ loses less when both run four times as long}
      papers_deq_beats_twin: {variant: deq_paper, baseline: fixed, above: 0}
      papers_deq_loses_less:
        {variant: deq_paper, baseline: fixed, probe: long, minus: {variant: deq_paper, baseline: fixed, probe: native},
         above: 0, statement: The DEQ trained as by Liang et al. loses less than fixed depth when both run four times as long}
      deq_loses_less_than_depth_4:
        {variant: deq, baseline: depth4, probe: long, minus: {variant: deq, baseline: depth4, probe: native}, above: 0,
         statement: The DEQ loses less than depth 4 when both run four times as long}
      deq_beats_depth_4: {variant: deq, baseline: depth4, above: 0}
      deq_beats_depth_one: {variant: deq, baseline: shallow, above: 0}
    resources: *resources

  mazes:
    title: Mazes
    question: What decides whether a model solves larger mazes than it trained on?
    task: {class: "deqlab.tasks.mazes:Mazes", train_size: 20000, validation_size: 500, test_size: 100, crossroads: 0.1}
    cell: {class: "deqlab.models.convolution2d:Convolution2dCell", width: 16, mask_channel: 0}
    variants: [fixed, truncated, one_step, deq, deq_settling, truncated_settling, implicit, progressive, supervised, shallow]
    seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309,
            310, 311, 312, 313, 314, 315, 316, 317, 318, 319]
    train_levels: [5]
    test_levels: [5, 10, 15, 20]
    shifts:
      cycles: {task: {cycles: 0.1}, levels: [5]} # a tenth of the walls opened
    depth: 32
    damping: 0.5
    solver: {method: picard, tol: 1.0e-2, max_iter: 26, stop: relative, at_cap: last}
    backward: *backward
    gradient: {method: phantom, steps: 6, damping: 0.5, advance: true} # so a DEQ too trains with at most 32 steps
    train:
      {optimizer: adamw, optimizer_options: {betas: [0.9, 0.99]}, lr: 1.0e-2, weight_decay: 0.01, clip_norm: 1,
       batch_size: 8, steps: 2500, schedule: cosine, warmup_steps: 100, decay_after_warmup: false}
    search: {enabled: true, seed: 0, grid: {lr: [1.0e-3, 3.0e-3, 1.0e-2, 3.0e-2]}}
    validations: 5
    validation_examples: 40
    budgets: [32, 64, 128, 256]
    budget_solvers: [picard] # beside each model's own way, in which a DEQ may stop early
    pictures: {variant: deq_settling, iterations: [8, 32, 128, 256], levels: [5, 15]}
    eval_batch_size: 25
    probes: []
    gram: null
    paper_claims: false
    primary: [truncated_beats_full, truncated_beats_one_step, stopping_is_harmless]
    hypotheses:
      # Three pilot seeds gave this effect a standard deviation of 30 points, so 20 seeds should give about ±14, and
      # ±8 would take 57. Smaller mazes vary less, but there the full gradient is at the ceiling.
      truncated_beats_full:
        {variant: truncated, baseline: fixed, levels: [20], budget: 256, above: 0, half_width: 0.08,
         statement: A gradient through the last 6 steps beats the full one}
      truncated_beats_one_step:
        {variant: truncated, baseline: one_step, levels: [10, 15], budget: 256, above: 0, half_width: 0.08,
         statement: A gradient through the last 6 steps beats one through the last step}
      stopping_is_harmless: # two separately trained models, so this too may be wider than planned
        {variant: deq_settling, baseline: truncated_settling, budget: 256, above: -0.05, below: 0.05, half_width: 0.05,
         statement: Stopping at convergence is within 5 points of a fixed count}
      stopping_is_harmless_with_the_same_weights: # a fixed depth is the same both ways, and so cancels
        {variant: deq_settling, baseline: truncated_settling, budget: 256, above: -0.05, below: 0.05,
         minus: {variant: deq_settling, baseline: truncated_settling, probe: picard},
         statement: One DEQ scores within 5 points whether it stops at convergence or runs on}
      deq_beats_fixed:
        {variant: deq, baseline: fixed, budget: 256, above: 0,
         statement: A DEQ with the last 6 steps' gradient beats a fixed depth with the full one}
      settling_helps: {variant: truncated_settling, baseline: truncated, budget: 256, above: 0}
      implicit_beats_phantom: {variant: implicit, baseline: deq_settling, budget: 256, above: 0}
      progressive_helps: {variant: progressive, baseline: fixed, budget: 256, above: 0}
      supervision_helps: {variant: supervised, baseline: fixed, budget: 256, above: 0}
      deq_beats_depth_one: {variant: deq, baseline: shallow, budget: 256, above: 0}
      deq_beats_fixed_with_cycles: {variant: deq, baseline: fixed, shift: cycles, above: 0}
    resources: *resources

  # The third part is in the included presets. Here it only names the earlier experiments that it replaces.
  paper_copy: {supersedes: [copy, long_copy]}
  deblurring_again: {supersedes: [deblurring]}
  equal_compute: {supersedes: [mazes]}

  # The certificates, and the constants and reconstructions at 16 × 16, have no seeds to choose. The publication reuses
  # them from before this design. The certificates pay for their own tuning.
  bounds:
    datasets:
      ellipses: {size: 16, angles: 10, beams: 23, train_size: 5000, test_size: 3000}
      mnist: {validation_share: 1.0e-4} # nothing here uses that split
    architectures:
      contractive: {width: 128}
      monotone: {width: 128}
      gradient_descent: {rank: 64}
    seeds: [100, 101, 102, 103, 104]
    n_samples: [10, 30, 100, 300, 3000]
    train: {steps: 200}
    estimation: {draws: 100, examples: 1000}
    reconstruction:
      train: {lr: 1.0e-3, steps: 800, decay_after_warmup: false}
    certificates:
      data_free: &data_free
        prior: data_free
        width: 128
        prior_scale: 0.03
        train: {lr: 2.0e-3, batch_size: 250, steps: 6000, schedule: cosine}
        draws: 20000
      learned: &learned
        prior: learned
        width: 128
        prior_scale: 0.01
        prior_share: 0.7
        prior_train: {lr: 3.0e-3, weight_decay: 1.0e-4, batch_size: 250, steps: 6000, schedule: cosine}
        train: {lr: 2.0e-5, batch_size: 250, steps: 200, schedule: cosine}
        draws: 20000
      data_free_edges: {<<: *data_free, features: edges}
      learned_edges: {<<: *learned, features: edges, prior_share: 0.5}
      data_free_conv:
        architecture: convolutional
        prior: data_free
        width: 16
        convolution: {rotations: 4}
        train: {lr: 0.1, batch_size: 128, steps: 16000, schedule: cosine, clip_norm: 1}
        tuned_depth_one: {convolution: {kernel: 8}}
        priors_tried: 1000000000 # far more than the grid of shapes that was searched
        draws: 30000
        examples_per_draw: 16
      learned_conv:
        architecture: convolutional
        prior: learned
        width: 32
        convolution: {frequencies: 6, head_frequencies: 6, jitter: 0.12}
        prior_share: 0.5
        prior_scale: 0.02
        prior_train: {lr: 0.05, batch_size: 128, steps: 6000, schedule: cosine}
        train: {lr: 1.0e-5, steps: 20}
        draws: 30000
        examples_per_draw: 16
    untrained: # the paper's Figure 1 at its geometry, from fewer draws and inputs
      datasets:
        ellipses_128: {class: "deqlab.tasks.ellipses:Ellipses", size: 128, angles: 30, beams: 183, train_size: 16, test_size: 2}
      architectures: &at_norm_one
        contractive: {class: "deqlab.models.contractive:ContractiveCell", radius: 1}
        monotone: {class: "deqlab.models.monotone:MonotoneCell", radius: 1}
        gradient_descent: {class: "deqlab.models.gradient_descent:GradientDescentCell", rank: null, radius: 1}
      estimation: {draws: 2}
    streamed: # of the second part: a size at which the bound says something
      datasets:
        ellipses_streamed: {class: "deqlab.tasks.ellipses:Ellipses", size: 16, angles: 10, beams: 23, train_size: 2000, test_size: 20000}
      architectures:
        convolutional_regulariser:
          {class: "deqlab.models.regulariser:ConvolutionalRegulariserCell", filters: 1, kernel: 2, radius: 0.015, ridge: 1.0e-4}
      seeds: *fifteen
      n_samples: [1000, 3000, 10000, 30000, 100000, 300000, 1000000, 3000000]
      train_size: 1000
      train: {lr: 1.0e-3, batch_size: 100, steps: 100, schedule: cosine}
      admm_steps: 35
      solver: {tol: 1.0e-5, max_iter: 300, stop: relative} # for the `estimated` constants
      estimation: {draws: 10, examples: 200}
    groups: # of the third part: both figures with the paper's normalisation, which the table `replication` then uses
      # The paper's 100 draws, on the first 64 of its 11,000 images, which is what two core-hours allow. Maxima over so
      # few are too small: C_d is 37, and 49 over 10,000 images. That lowers the curves, but hardly changes their slopes.
      # The noise is our guess. For a batch, lower `draws` to a multiple of 10.
      figure_1:
        datasets:
          ellipses_paper: {class: "deqlab.tasks.ellipses:Ellipses", size: 128, angles: 30, beams: 183, train_size: 64, test_size: 2}
        architectures: *at_norm_one
        estimation: {draws: 100, draws_per_job: 10}
      # The paper gives no widths, sizes or training. In a pilot on seed 0, with 1,000 training digits held out, this rate
      # came within 0.01 nats of each network's best from 3e-4 to 1e-2, and 1,000 updates gained under 0.02 on 400.
      # At norm 1 the networks reach only 72 to 84%, so these gaps say little about a network that fits a large sample.
      # Beyond N = 1,000 the test set's own error blurs the gap, so the slopes leave those sizes out.
      figure_2:
        datasets:
          mnist_paper: {class: "deqlab.tasks.mnist:Mnist", validation_share: 1.0e-4} # nothing here uses those ten digits
        architectures:
          contractive: {class: "deqlab.models.contractive:ContractiveCell", width: 128, radius: 1}
          monotone: {class: "deqlab.models.monotone:MonotoneCell", width: 128, radius: 1}
          gradient_descent: {class: "deqlab.models.gradient_descent:GradientDescentCell", rank: 128, radius: 1}
        estimation: {draws: 100}
        seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513, 514]
        n_samples: [10, 30, 100, 300, 1000, 3000, 10000, 59990]
        train: {lr: 3.0e-3, batch_size: 100, steps: 800, schedule: cosine}
        backward: {tol: 5.0e-4, max_iter: 50} # at 1e-2, a third of the monotone network's backward solves stop too soon
    resources: {<<: *resources, memory_mb: 8000}
