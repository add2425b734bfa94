# A rehearsal of paper.yaml, to lay over it: --configfile paper rehearsal
# Models and inputs keep their full size. One seed, two updates and a few examples make its verdicts meaningless.
name: rehearsal

experiments:
  blurry_mnist:
    seeds: [0]
    task: {max_train: 200, max_test: 20}
    train: {steps: 2}
    resources: &resources {train_minutes: 20, other_minutes: 20}

  copy: &strings
    seeds: [0]
    task: {train_size: 4, validation_size: 1, test_size: 2, greedy_size: 1}
    pretrain: {train: &train {steps: 2, batch_size: 4}}
    train: *train
    resources: *resources

  rewrite: *strings

  bounds:
    seeds: [0]
    datasets:
      mnist: {max_train: 200, max_test: 100, validation_share: 0.1}
    estimation: &estimation {draws: 1}
    untrained:
      datasets: {ellipses: &few {train_size: 2, test_size: 2}, lodopab: *few}
      estimation: *estimation
    n_samples: [10, 100]
    train: {steps: 2}
    resources: *resources
