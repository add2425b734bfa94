# Full MNIST at the paper's printed settings, and small sequence and CT problems.
# It takes about two hours on two fast cores.
# Without internet access, name a folder of the MNIST files as mnist.source.
name: workstation
run: [blurry_mnist, copy, rewrite, bounds]
mnist: {source: download}

experiments:
  blurry_mnist:
    variants: [deq, deq_scaled, fixed, stochastic] # deq has the paper's absolute ridge
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
    solver: {ridge_mode: absolute, stop: step, tol: 1.0e-3}
    backward: {ridge_mode: absolute, stop: step, tol: 4.2e-8}
    train: {lr: 1.0e-3, batch_size: 500, epochs: 60, decay_every_epochs: 50} # the paper gives no epoch count
    gram: {test_examples: null}
    min_accuracy: 0.9
    resources: &resources {train_minutes: 60, other_minutes: 20}

  copy:
    task: {train_size: 20000, test_size: 200, greedy_size: 10}
    cell: {width: 64, positions: distance}
    seeds: &five [0, 1, 2, 3, 4]
    train_levels: [3, 6, 9, 12]
    test_levels: [3, 6, 9, 12, 15, 18, 21]
    pretrain: {depth: 6, train: {lr: 4.0e-3, steps: 2000, warmup_steps: 100}}
    train: {steps: 300, warmup_steps: 20}
    resources: *resources

  rewrite: # the default size: longer strings and patterns were not learnt in the time
    seeds: *five
    resources: *resources

  bounds:
    datasets:
      ellipses: {size: 16, angles: 10, beams: 23, train_size: 5000, test_size: 3000}
      mnist: {validation_share: 1.0e-4} # nothing here uses that split
    architectures:
      contractive: {width: 128}
      monotone: {width: 128}
      gradient_descent: {rank: 64}
    seeds: *five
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
    resources: *resources
