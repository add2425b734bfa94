# Mazes: trained from scratch on 5 cells a side (9 × 9 pixels), and tested on up to 30 (59 × 59).
name: mazes
run: [mazes]

experiments:
  mazes:
    title: Mazes
    question: What decides whether a model solves larger mazes than it trained on?
    task: {class: "deqlab.tasks.mazes:Mazes", train_size: 20000, validation_size: 100, test_size: 40, crossroads: 0.1}
    cell: {class: "deqlab.models.convolution2d:Convolution2dCell", width: 16, mask_channel: 0}
    variants: [deq, fixed, shallow]
    seeds: [100, 101, 102]
    train_levels: [5]
    test_levels: [5, 10, 15, 30]
    shifts:
      cycles: {task: {cycles: 0.1}, levels: [5, 10]} # a tenth of the walls opened
    depth: 24
    damping: 0.5
    solver: {method: picard, tol: 1.0e-4, max_iter: 48, stop: relative, at_cap: last}
    gradient: {method: phantom, steps: 12, damping: 0.5, advance: true}
    train:
      {optimizer: adamw, optimizer_options: {betas: [0.9, 0.99]}, lr: 1.0e-2, weight_decay: 0.01, clip_norm: 1,
       batch_size: 8, steps: 5000, schedule: cosine, warmup_steps: 100}
    validations: 5
    budgets: [64, 128, 256, 512, 1024, 2500]
    budget_solvers: [] # each model in its own way: the DEQ may stop early
    pictures: {variant: deq, iterations: [8, 32, 128, 512], levels: [5, 15]}
    eval_batch_size: 10
    probes: []
    gram: null
    paper_claims: false
    hypotheses:
      deq_beats_fixed: {variant: deq, baseline: fixed, budget: 2500, above: 0}
      deq_beats_depth_one: {variant: deq, baseline: shallow, budget: 2500, above: 0}
