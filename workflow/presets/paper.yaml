# Every printed setting of both papers, for a GPU cluster. "Ours" marks what a paper leaves open.
# The controls and primary claims are those of study.yaml's first part.
# The report compares each run with the keys in this file.
name: paper
run: [blurry_mnist, depth_ladder, copy, rewrite, prefix_sums, bounds]
mnist: {source: download}
lodopab: {source: download}

variants:
  depth3: {policy: fixed, depth: 3}
  depth10: {policy: fixed, depth: 10}
  untied3: {policy: untied, depth: 3}
  phantom: {policy: equilibrium, gradient: {method: phantom}}
  jfb: {policy: equilibrium, gradient: {method: jacobian_free}}

experiments:
  blurry_mnist:
    variants: &compared [deq, fixed, stochastic, shallow]
    task: {class: "deqlab.tasks.mnist:Mnist", shift: blur}
    cell: {class: "deqlab.models.dense:DenseCell", width: 90}
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14] # ours
    primary: [deq_better_ood, beats_depth_one, deq_deviation_falls_per_step, gram_contrast_per_step]
    train_levels: [2, 2.5, 3, 3.5]
    test_levels: [2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5]
    depth: 30
    solver: {method: anderson, memory: 5, ridge: 1.0e-4, ridge_mode: absolute, mixing: 1, stop: step, tol: 1.0e-3, max_iter: 30}
    backward: {method: anderson, memory: 5, ridge: 1.0e-4, ridge_mode: absolute, mixing: 1, stop: step, tol: 4.2e-8, max_iter: 30}
    train:
      optimizer: adam
      lr: 1.0e-3
      weight_decay: 1.0e-3
      batch_size: 500
      epochs: 100 # ours
      schedule: step
      decay_every_epochs: 50
      decay_factor: 0.1
    gram: {test_examples: null, both_definitions: true}
    min_accuracy: 0.9
    resources: {train_minutes: 60, other_minutes: 20, memory_mb: 4000}

  depth_ladder: # does recurrence help under blur at all, and if not, why?
    like: blurry_mnist
    title: Depth ladder
    variants: [shallow, depth3, depth10, fixed, untied3, deq_scaled]
    seeds: [200, 201, 202, 203, 204, 205, 206, 207, 208, 209]
    seeds_so_far: null
    snapshots: 6
    shifts:
      restored: {task: {shift: blur_restored, reference_blur: 3.5}, levels: [4, 4.5, 5, 5.5]}
      noisy: {task: {shift: noise}, levels: [0.2, 0.4, 0.6]}
      turned: {task: {shift: rotation}, levels: [15, 30, 45]}
      faded: {task: {shift: contrast}, levels: [0.4, 0.6, 0.8]}
    probes: []
    primary: []
    hypotheses:
      depth_fits_better: {variant: deq_scaled, baseline: shallow, levels: training, above: 0}
      three_layers_help: {variant: depth3, baseline: shallow, above: 0}
      untying_helps: {variant: untied3, baseline: depth3, above: 0}
      depth_helps_restored: {variant: deq_scaled, baseline: shallow, shift: restored, above: 0}
      depth_helps_noisy: {variant: deq_scaled, baseline: shallow, shift: noisy, above: 0}
      depth_helps_turned: {variant: deq_scaled, baseline: shallow, shift: turned, above: 0}
      depth_helps_faded: {variant: deq_scaled, baseline: shallow, shift: faded, above: 0}

  copy:
    variants: *compared
    primary: [deq_better_ood]
    task: {class: "deqlab.tasks.copy:SequenceCopy", train_size: 250000, validation_size: 500, test_size: 2000, greedy_size: 200} # sizes ours
    cell: {class: "deqlab.models.transformer:TransformerCell", width: 384, heads: 6, expansion: 4, positions: learned, max_positions: 180}
    seeds: &five [0, 1, 2, 3, 4] # ours; the 15 that can establish a claim cost three times as much
    train_levels: [10, 20, 30, 40]
    test_levels: [10, 20, 30, 40, 50, 60, 70, 80]
    depth: auto
    # The forward tolerance and both caps are ours.
    solver: &solver {method: anderson, memory: 5, ridge: 1.0e-4, ridge_mode: absolute, mixing: 1, stop: step, tol: 0.1, max_iter: 50}
    backward: &backward {method: anderson, memory: 5, ridge: 1.0e-4, ridge_mode: absolute, mixing: 1, stop: step, tol: 3.0e-8, max_iter: 30}
    train: &train
      optimizer: adamw
      lr: 1.0e-4
      weight_decay: 1.0e-3
      batch_size: 60
      steps: 200000
      schedule: cosine
      warmup_steps: 0
      penalty: 0.2
      clip_norm: null
    pretrain: {depth: 6, train: *train}
    search: &search
      enabled: false
      grid: {lr: [1.0e-4, 1.5e-4, 2.5e-4], weight_decay: [0, 1.0e-3], penalty: [0, 0.1, 0.2, 0.5]}
    eval_batch_size: 60
    gram: &gram {train_examples: 20000, test_examples: null}
    resources: &resources {train_minutes: 1440, other_minutes: 120, memory_mb: 16000}

  rewrite:
    variants: *compared
    primary: [deq_better_ood]
    task:
      class: "deqlab.tasks.rewrite:SymbolicRewrite"
      letters: 26 # with the operators, 40 symbols
      operators: 14
      variables: 6
      min_pattern: 3
      max_pattern: 5
      # The rest is ours.
      length: 20
      ordered_variables: false
      train_size: 500000
      validation_size: 500
      test_size: 2000
      greedy_size: 200
    cell: {class: "deqlab.models.transformer:TransformerCell", width: 384, heads: 6, expansion: 4, positions: learned, max_positions: 160}
    seeds: *five
    train_levels: [1, 2, 3, 4]
    test_levels: [1, 2, 3, 4, 5, 6, 7, 8]
    depth: auto
    solver: *solver
    backward: *backward
    train: *train
    pretrain: {depth: 2, train: {<<: *train, steps: 20000}}
    search: *search
    eval_batch_size: 60
    gram: *gram
    resources: *resources

  prefix_sums: # the positive control, which is in neither paper
    variants: [deq, phantom, jfb, fixed, stochastic, shallow]
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109,
            110, 111, 112, 113, 114, 115, 116, 117, 118, 119]
    train_levels: [2, 3, 4, 5, 6, 7, 8]
    test_levels: [8, 16, 64, 256]
    pretrain: {train: {steps: 400, warmup_steps: 25}}
    train: {lr: 5.0e-4, steps: 400, warmup_steps: 25}
    budgets: [8, 16, 32, 64, 128, 256, 512]
    primary: [deq_better_at_equal_budget/deq]

  bounds:
    datasets:
      ellipses: {class: "deqlab.tasks.ellipses:Ellipses", size: 128, angles: 30, beams: 183, noise: 0.015, train_size: 10000, test_size: 1000}
      lodopab: {class: "deqlab.tasks.lodopab:Lodopab", size: 128, angles: 30, beams: 183, noise: 0.015, train_size: 20000, test_size: 2000}
      mnist: {validation_share: 1.0e-4} # nothing here uses that split
    architectures: # normalised as in the paper, without spectral caps; the widths on MNIST are ours
      contractive: {class: "deqlab.models.contractive:ContractiveCell", width: 128, radius: 1}
      monotone: {class: "deqlab.models.monotone:MonotoneCell", width: 128, radius: 1}
      gradient_descent: {class: "deqlab.models.gradient_descent:GradientDescentCell", rank: null, radius: 1}
    estimation: {draws: 100, examples: null}
    # The rest is ours.
    seeds: *five
    delta: 0.01
    n_samples: [10, 30, 100, 300, 1000, 3000, 10000]
    train: {lr: 1.0e-3, batch_size: 100, steps: 2000}
    curves: {n_params: [10000, 1000000, 100000000]}
    reconstruction:
      radii: {contractive: [1, 1000], monotone: [1, 1000], gradient_descent: [1]}
      train: {lr: 1.0e-5, batch_size: 100, steps: 10000}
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
    resources: {train_minutes: 480, other_minutes: 60, memory_mb: 32000}
