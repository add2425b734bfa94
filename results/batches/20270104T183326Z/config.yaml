compute: {allow_cpu: false, checkpoint_seconds: 120.0, gpus: true, jobs_per_gpu: 
    1, threads: 1, warm_start: true}
data_dir: data
experiments:
  equal_compute_kruskal:
    backward: {max_iter: 50, method: anderson, tol: 0.01}
    budget_solvers: []
    budgets: [32, 64, 128, 256, 512]
    cell: {class: deqlab.models.convolution2d:Convolution2dCell, kernel: 3, 
        mask_channel: 0, width: 16}
    compile: false
    damping: 0.5
    depth: 32
    eval_batch_size: 25
    gradient: null
    gram: null
    hypotheses:
      full_beats_implicit: {above: 0.0, baseline: at_fixed_point, 
          baseline_budget: null, below: null, budget: 512, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: The full gradient beats the implicit 
          one, variant: all_steps}
      full_beats_last_1: {above: 0.0, baseline: last_1, baseline_budget: null, 
          below: null, budget: 512, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: The full gradient beats that of the last step, variant: 
          all_steps}
      full_beats_last_12: {above: 0.0, baseline: last_12, baseline_budget: null, 
          below: null, budget: 512, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: The full gradient beats that of the last 12 steps, variant: 
          all_steps}
      full_beats_last_6: {above: 0.0, baseline: last_6, baseline_budget: null, 
          below: null, budget: 512, half_width: 0.1, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: At equal training FLOPs the full gradient beats that of the
          last 6 steps, variant: all_steps}
      full_levels_off: {above: -0.05, baseline: all_steps, baseline_budget: 256, 
          below: 0.05, budget: 512, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: The full gradient's score has levelled off to ±5 points, 
          variant: all_steps}
      implicit_levels_off: {above: -0.05, baseline: at_fixed_point, 
          baseline_budget: 256, below: 0.05, budget: 512, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: The implicit gradient's score has 
          levelled off to ±5 points, variant: at_fixed_point}
      last_12_levels_off: {above: -0.05, baseline: last_12, baseline_budget: 256,
        below: 0.05, budget: 512, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: The last 12 steps' score has levelled off to ±5 points, 
          variant: last_12}
      last_1_levels_off: {above: -0.05, baseline: last_1, baseline_budget: 256, 
          below: 0.05, budget: 512, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: The last step's score has levelled off to ±5 points, 
          variant: last_1}
      last_6_levels_off: {above: -0.05, baseline: last_6, baseline_budget: 256, 
          below: 0.05, budget: 512, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: The last 6 steps' score has levelled off to ±5 points, 
          variant: last_6}
    metrics: {}
    min_accuracy: 0.5
    paper_claims: false
    pictures:
      iterations: [8, 32, 128, 512]
      levels: [5.0, 15.0]
      variant: all_steps
    precision: float32
    pretrain: null
    primary: [full_beats_last_6]
    probes: []
    question: Which gradient does best where paths are shorter, and dead ends 
      three times as many?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 10, train_minutes: 
        15}
    search:
      enabled: true
      grid:
        lr: [0.001, 0.003, 0.01, 0.03, 0.1]
        penalty: null
        weight_decay: null
      seed: 0
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513,
      514]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {at_cap: null, max_iter: 64, memory: 5, method: picard, mixing: 1.0, 
        ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.01}
    start: initial
    supersedes: []
    task: {carving: kruskal, class: deqlab.tasks.mazes:Mazes, crossroads: 0.1, 
        cycles: 0.0, test_size: 200, train_size: 20000, validation_size: 1000}
    test_levels: [5.0, 15.0]
    title: Kruskal mazes at equal compute
    train:
      batch_by_level: false
      batch_size: 8
      clip_norm: 1.0
      curriculum: null
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      flops: 800000000000.0
      jacobian_penalty: 0.0
      keep: last
      lr: 0.001
      mixup: null
      optimizer: adamw
      optimizer_options:
        betas: [0.9, 0.99]
      patience: null
      penalty: 0.0
      recipe: null
      schedule: cosine
      segments: 1
      steps: null
      test_segments: null
      warmup_steps: 100
      weight_decay: 0.01
    train_levels: [5.0]
    validation_examples: 40
    validations: 5
    variants: [all_steps, last_12, last_6, last_1, at_fixed_point]
figures: []
format_version: 2
lodopab: {source: download}
mnist: {source: mnist}
name: study
publish_inputs: false
results_dir: results
rules: []
run: [equal_compute_kruskal]
variants:
  all_steps:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: full gradient
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  at_fixed_point:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: implicitly trained DEQ
    model: null
    options: {}
    policy: equilibrium
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {jacobian_penalty: 0.03}
    train_levels: null
    weights: null
  deq:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: null
    model: null
    options: {}
    policy: equilibrium
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  fixed:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: null
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  last_1:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {advance: null, damping: null, method: truncated, steps: 1, weight: 
        null}
    label: gradient of 1 step
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  last_12:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {advance: null, damping: null, method: truncated, steps: 12, 
        weight: null}
    label: gradient of 12 steps
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  last_6:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {advance: null, damping: null, method: truncated, steps: 6, weight: 
        null}
    label: gradient of 6 steps
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  stochastic:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: null
    model: null
    options: {}
    policy: stochastic
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
