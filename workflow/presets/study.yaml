# The published study. Its seeds, sizes and primary claims were committed before those seeds ran: see docs/results/study.md.
# Without internet access, name a folder of the MNIST files as mnist.source.
name: study
run: [blurry_mnist, depth_ladder, copy, rewrite, prefix_sums, bounds]
mnist: {source: download}

variants:
  depth3: {policy: fixed, depth: 3}
  depth10: {policy: fixed, depth: 10}
  untied3: {policy: untied, depth: 3}
  phantom: {policy: equilibrium, gradient: {method: phantom}}
  jfb: {policy: equilibrium, gradient: {method: jacobian_free}}

experiments:
  blurry_mnist:
    variants: [deq, fixed, stochastic, shallow]
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112,
            113, 114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125]
    solver: {ridge_mode: absolute, stop: step, tol: 1.0e-3}
    backward: {ridge_mode: absolute, stop: step, tol: 4.2e-8}
    train: {lr: 1.0e-3, batch_size: 500, epochs: 60, decay_every_epochs: 50} # the paper gives no epoch count
    gram: {test_examples: null}
    min_accuracy: 0.9
    primary: [deq_better_ood/deq, beats_depth_one/deq, deq_deviation_falls_per_step/deq, gram_contrast_per_step]
    resources: &resources {train_minutes: 60, other_minutes: 20}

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

  copy:
    task: {train_size: 20000, validation_size: 200, test_size: 500, greedy_size: 10}
    cell: {positions: learned, max_positions: 22}
    variants: [deq, fixed, shallow]
    seeds: &twenty [100, 101, 102, 103, 104, 105, 106, 107, 108, 109,
                    110, 111, 112, 113, 114, 115, 116, 117, 118, 119]
    train_levels: [3, 4, 5, 6, 7, 8]
    test_levels: [3, 4, 5, 6, 7, 8, 9, 10]
    pretrain: {depth: 6, train: {lr: 8.0e-3, steps: 2500, warmup_steps: 100}}
    train: {lr: 4.0e-3, steps: 2500, warmup_steps: 100}
    gram: null
    primary: [deq_better_ood/deq]
    resources: *resources

  rewrite:
    task: {test_size: 500, greedy_size: 10}
    cell: {positions: learned, max_positions: 32}
    variants: [deq, fixed, shallow]
    seeds: *twenty
    pretrain: {depth: 4, train: {lr: 6.0e-3, steps: 3000}}
    train: {lr: 4.0e-3, steps: 3000, warmup_steps: 100}
    gram: null
    primary: [deq_better_ood/deq]
    resources: *resources

  prefix_sums:
    variants: [deq, phantom, jfb, fixed, stochastic, shallow]
    seeds: *twenty
    train_levels: [2, 3, 4, 5, 6, 7, 8]
    test_levels: [8, 16, 64, 256]
    pretrain: {train: {steps: 400, warmup_steps: 25}}
    train: {lr: 5.0e-4, steps: 400, warmup_steps: 25}
    budgets: [8, 16, 32, 64, 128, 256, 512]
    primary: [deq_better_at_equal_budget/deq]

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
      train: {lr: 1.0e-3, steps: 800}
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
      architectures:
        contractive: {class: "deqlab.models.contractive:ContractiveCell", radius: 1}
        monotone: {class: "deqlab.models.monotone:MonotoneCell", radius: 1}
        gradient_descent: {class: "deqlab.models.gradient_descent:GradientDescentCell", rank: null, radius: 1}
      estimation: {draws: 2}
    resources: {<<: *resources, memory_mb: 21000} # the preflight asks for enough to train; 4 GB are used
