# Five gradients, each with the same training FLOPs and the same search, on two kinds of maze.
#
# The cell, depth, damping and optimiser are those of the study's `mazes`. The FLOPs lie between what its full gradient
# and its last 6 steps spent. Pilots at seed 0, with 9e11 FLOPs, chose the grid and the implicit gradient's settings on
# validation mazes of the training size. Larger ones showed that scores at 15 cells level off by 256 iterations.
# A trial run then scored that seed on the Kruskal test mazes. After it, only the FLOPs changed, to save time.
#
# This is one cell of 4,800 weights, at one budget of FLOPs and one shifted size, so the order of the gradients may differ
# at another scale. The search sees one seed and small mazes only: the rate that fits those best need not extrapolate best.
name: equal_compute
run: [equal_compute, equal_compute_kruskal]

variants:
  all_steps: {policy: fixed, label: full gradient}
  last_12: {policy: fixed, label: gradient of 12 steps, gradient: {method: truncated, steps: 12}}
  last_6: {policy: fixed, label: gradient of 6 steps, gradient: {method: truncated, steps: 6}}
  last_1: {policy: fixed, label: gradient of 1 step, gradient: {method: truncated, steps: 1}}
  # This gradient is right only at a fixed point, so it alone gets a penalty and more steps, and pays for both in FLOPs.
  # With caps of 32 and 25, the penalties 0, 0.03 and 0.15 solved 44, 82 and 62%. With the caps below, 0.03 solved 98%.
  at_fixed_point: {policy: equilibrium, label: implicitly trained DEQ, train: {jacobian_penalty: 0.03}}

experiments:
  equal_compute:
    title: Depth-first mazes at equal compute
    question: Which gradient solves the most large mazes for the same training FLOPs?
    task: {class: "deqlab.tasks.mazes:Mazes", train_size: 20000, validation_size: 1000, test_size: 200, crossroads: 0.1}
    cell: {class: "deqlab.models.convolution2d:Convolution2dCell", width: 16, mask_channel: 0}
    variants: [all_steps, last_12, last_6, last_1, at_fixed_point]
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513, 514]
    train_levels: [5]
    test_levels: [5, 15]
    depth: 32
    damping: 0.5
    solver: {method: picard, tol: 1.0e-2, max_iter: 64, stop: relative}
    backward: {method: anderson, tol: 1.0e-2, max_iter: 50}
    train:
      {optimizer: adamw, optimizer_options: {betas: [0.9, 0.99]}, weight_decay: 0.01, clip_norm: 1,
       batch_size: 8, flops: 8.0e11, schedule: cosine, warmup_steps: 100}
    # Where several rates solve all 1,000 validation mazes, the lowest validation loss decides.
    search: {enabled: true, seed: 0, grid: {lr: [1.0e-3, 3.0e-3, 1.0e-2, 3.0e-2, 1.0e-1]}}
    validations: 5
    validation_examples: 40
    budgets: [32, 64, 128, 256, 512]
    budget_solvers: [] # each model in its own way: the DEQ may stop early
    pictures: {variant: all_steps, iterations: [8, 32, 128, 512], levels: [5, 15]}
    eval_batch_size: 25
    probes: []
    gram: null
    paper_claims: false
    primary: [full_beats_last_6]
    hypotheses:
      # In the study's `mazes` this effect had a standard deviation of 18 points at 15 cells, so 15 seeds should give ±10.
      full_beats_last_6:
        {variant: all_steps, baseline: last_6, budget: 512, above: 0, half_width: 0.1,
         statement: At equal training FLOPs the full gradient beats that of the last 6 steps}
      full_beats_last_12:
        {variant: all_steps, baseline: last_12, budget: 512, above: 0,
         statement: The full gradient beats that of the last 12 steps}
      full_beats_last_1:
        {variant: all_steps, baseline: last_1, budget: 512, above: 0,
         statement: The full gradient beats that of the last step}
      full_beats_implicit:
        {variant: all_steps, baseline: at_fixed_point, budget: 512, above: 0,
         statement: The full gradient beats the implicit one}
      # Unless these hold, a lead may only say which model gets there sooner.
      full_levels_off:
        {<<: &levelled_off {budget: 512, baseline_budget: 256, above: -0.05, below: 0.05},
         variant: all_steps, baseline: all_steps, statement: The full gradient's score has levelled off to ±5 points}
      last_12_levels_off:
        {<<: *levelled_off, variant: last_12, baseline: last_12,
         statement: The last 12 steps' score has levelled off to ±5 points}
      last_6_levels_off:
        {<<: *levelled_off, variant: last_6, baseline: last_6,
         statement: The last 6 steps' score has levelled off to ±5 points}
      last_1_levels_off:
        {<<: *levelled_off, variant: last_1, baseline: last_1,
         statement: The last step's score has levelled off to ±5 points}
      implicit_levels_off:
        {<<: *levelled_off, variant: at_fixed_point, baseline: at_fixed_point,
         statement: The implicit gradient's score has levelled off to ±5 points}
    resources: {train_minutes: 15, other_minutes: 10}

  equal_compute_kruskal:
    like: equal_compute
    title: Kruskal mazes at equal compute
    question: Which gradient does best where paths are shorter, and dead ends three times as many?
    task: {carving: kruskal}
