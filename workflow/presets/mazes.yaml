# Mazes: trained from scratch on 5 cells a side (9 × 9 pixels), and tested on up to 30 (59 × 59).
name: mazes
run: [mazes]

variants:
  truncated: {policy: fixed, depth: 29, gradient: {method: truncated, steps: 5}}

experiments:
  mazes:
    title: Mazes
    task: {class: "deqlab.tasks.mazes:Mazes", train_size: 20000, validation_size: 100, test_size: 50}
    cell: {class: "deqlab.models.convolution2d:Convolution2dCell", width: 16, mask_channel: 0}
    variants: [deq, truncated, fixed, shallow]
    seeds: [100, 101, 102]
    train_levels: [5]
    test_levels: [5, 10, 15, 30]
    depth: 12
    damping: 0.8
    solver: {method: picard, tol: 1.0e-3, max_iter: 24, stop: relative, at_cap: last}
    gradient: {method: phantom, steps: 5, damping: 0.8}
    train:
      {optimizer: adamw, optimizer_options: {betas: [0.9, 0.99]}, lr: 1.0e-2, weight_decay: 0.01, clip_norm: 1,
       batch_size: 8, steps: 6000, schedule: cosine, warmup_steps: 100}
    validations: 5
    budgets: [32, 64, 128, 256, 512, 1024]
    budget_solvers: [picard]
    eval_batch_size: 10
    probes: []
    gram: null
