# Copy at the first paper's lengths: trained from scratch on 10 to 40 letters, and tested on up to 80.
name: long_copy
run: [long_copy]

experiments:
  long_copy:
    title: Long Copy
    question: Does a DEQ beat a fixed depth on longer strings than both trained on?
    task: {class: "deqlab.tasks.copy:SequenceCopy", train_size: 13000, validation_size: 50, test_size: 200, greedy_size: 5, lookup: 3}
    cell: {class: "deqlab.models.transformer:TransformerCell", width: 48, heads: 4, expansion: 2, positions: windows}
    variants: [deq, fixed, shallow]
    seeds: [100, 101, 102]
    train_levels: [10, 15, 20, 25, 30, 35, 40]
    test_levels: [10, 20, 40, 60, 80]
    depth: 4
    solver: {method: picard, tol: 1.0e-2, max_iter: 8, stop: relative, at_cap: last}
    gradient: {method: phantom, steps: 3, damping: 0.8, advance: true}
    train:
      {optimizer: adamw, optimizer_options: {betas: [0.9, 0.99]}, lr: 5.0e-3, weight_decay: 0.01, clip_norm: 1,
       batch_size: 16, batch_by_level: true, steps: 5500, schedule: cosine, warmup_steps: 150}
    validations: 5
    budgets: [4, 8, 32]
    budget_solvers: [picard]
    eval_batch_size: 25
    probes: []
    gram: null
