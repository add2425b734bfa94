# For tests: both papers' experiments on tiny problems. Its verdicts mean nothing.
name: smoke
run: [blurry_mnist, copy, rewrite, bounds]

experiments:
  blurry_mnist:
    task: {max_train: 1000, max_test: 200}
    cell: {width: 32}
    variants: [deq, fixed, stochastic]
    seeds: [0, 1]
    train_levels: [2, 3]
    test_levels: [2, 3, 5]
    depth: 8
    train: {epochs: 8, batch_size: 100}
    gram: {levels: [6], orders: 3, both_definitions: true}
    min_accuracy: 0.3

  copy:
    task: &sizes {train_size: 200, validation_size: 20, test_size: 20, greedy_size: 5}
    cell: &cell {width: 16, heads: 2}
    seeds: [0]
    train_levels: [2, 3]
    test_levels: [2, 3, 4]
    solver: &solver {max_iter: 8}
    pretrain: &pretrain {depth: 2, train: {steps: 30, warmup_steps: 0}}
    train: &train {steps: 5, warmup_steps: 0}
    gram: &gram {orders: 3}

  rewrite:
    task: *sizes
    cell: *cell
    variants: [deq]
    seeds: [0]
    test_levels: [1, 2, 3]
    solver: *solver
    pretrain: *pretrain
    train: *train
    search: {enabled: true, grid: {lr: [1.0e-3, 3.0e-3]}}
    gram: *gram

  bounds:
    datasets:
      ellipses: {size: 8, angles: 6, beams: 11, train_size: 200, test_size: 200}
      mnist: {max_train: 400, max_test: 200}
    architectures:
      contractive: {width: 16}
      monotone: {width: 16}
      gradient_descent: {rank: 4}
    seeds: [0]
    n_samples: [10, 20, 100]
    train: {steps: 10}
    estimation: {draws: 2, examples: 50}
    reconstruction:
      radii: {monotone: null, gradient_descent: null}
      train: {steps: 30, warmup_steps: 5}
    certificates:
      data_free: {width: 16, train: {steps: 50}, draws: 100}
      learned: {width: 16, prior_train: {steps: 50}, train: {steps: 10}, draws: 100}
      convolutional:
        {architecture: convolutional, prior: data_free, width: 4, convolution: {rotations: 2},
         train: {lr: 0.1, batch_size: 20, steps: 5}, tuned_depth_one: {width: 2}, draws: 10, examples_per_draw: 8}
