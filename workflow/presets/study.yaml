# The published study. Its seeds, sizes and primary claims were committed before those seeds ran: see docs/study.md.
# Without internet access, name a folder of the MNIST files as mnist.source.
name: study
run: [blurry_mnist]
mnist: {source: download}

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

  copy:
    primary: [deq_better_ood/deq]

  rewrite:
    primary: [deq_better_ood/deq]

  prefix_sums:
    primary: [deq_better_at_equal_budget/deq]
