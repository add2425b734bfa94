# Full MNIST at the paper's settings, and larger sequence and CT problems: about 5 hours on two cores.
# Without internet access, name a folder of the MNIST files as mnist.source in a further overlay.
name: workstation
mnist: {source: download}

experiments:
  blurry_mnist:
    variants: [deq, deq_scaled, fixed, stochastic] # deq has the paper's absolute ridge
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    solver: {ridge_mode: absolute, stop: step, tol: 1.0e-3}
    backward: {ridge_mode: absolute, stop: step, tol: 4.2e-8}
    train: {lr: 1.0e-3, batch_size: 500, epochs: 100, decay_every_epochs: 50}
    gram: {test_examples: 5000}
    min_accuracy: 0.9
    resources: &resources {train_minutes: 60, other_minutes: 20}

  copy:
    task: {train_size: 50000, test_size: 500, greedy_size: 50}
    cell: &cell {width: 64}
    seeds: &five [0, 1, 2, 3, 4]
    train_levels: [3, 6, 9, 12]
    test_levels: [3, 6, 9, 12, 15, 18, 21, 24]
    pretrain: {train: {lr: 4.0e-3, steps: 4000, warmup_steps: 200}}
    train: {steps: 800, warmup_steps: 40}
    gram: &gram {train_examples: 5000, test_examples: null}
    resources: *resources

  rewrite:
    task: {letters: 16, operators: 8, variables: 3, min_pattern: 3, max_pattern: 3, train_size: 200000, test_size: 500}
    cell: *cell
    seeds: *five
    pretrain: {train: {steps: 14000, warmup_steps: 500}}
    train: {steps: 1500, warmup_steps: 50}
    gram: *gram
    resources: *resources

  bounds:
    datasets:
      ellipses: {size: 24, angles: 12, beams: 35, train_size: 10000, test_size: 3000}
    architectures:
      contractive: {width: 128}
      monotone: {width: 128}
      gradient_descent: {rank: 64}
    seeds: *five
    n_samples: [10, 30, 100, 300, 1000, 10000]
    train: {steps: 300}
    estimation: {draws: 100, examples: 2000}
    reconstruction:
      train: {lr: 5.0e-4, steps: 3000}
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
    resources: *resources
