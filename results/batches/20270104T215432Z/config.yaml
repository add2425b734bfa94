compute: {allow_cpu: false, checkpoint_seconds: 120.0, gpus: true, jobs_per_gpu: 
    1, threads: 1, warm_start: true}
data_dir: data
experiments:
  paper_rewrite:
    backward: {max_iter: 24, tol: 0.05}
    budget_solvers: [picard, anderson]
    budgets: []
    cell:
      class: deqlab.models.transformer:TransformerCell
      expansion: 2
      heads: 8
      max_positions: 180
      positions: windows
      slopes: null
      target_positions: following
      width: 64
      windows: [2, 2, 3, 4, 6, 7]
    compile: false
    damping: 1.0
    depth: auto
    eval_batch_size: 50
    gradient: null
    gram: null
    hypotheses:
      deq_beats_pretrained_stack: {above: 0.0, baseline: pretrained_stack, 
          baseline_budget: null, below: null, budget: null, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: At 5 to 8 rules the DEQ beats the 
          stack that it started from, variant: deq}
      deq_better_by_token: {above: 0.0, baseline: fixed, baseline_budget: null, 
          below: null, budget: null, half_width: null, levels: shifted, metric: 
          token_accuracy, minus: null, primary: false, probe: native, shift: 
          null, statement: At 5 to 8 rules the DEQ gets more tokens right than 
          the fixed depth, variant: deq}
      deq_better_by_token_in_distribution: {above: 0.0, baseline: fixed, 
          baseline_budget: null, below: null, budget: null, half_width: null, 
          levels: training, metric: token_accuracy, minus: null, primary: false, 
          probe: native, shift: null, statement: At 1 to 4 rules the DEQ gets 
          more tokens right than the fixed depth, variant: deq}
    metrics: {}
    min_accuracy: 0.3
    paper_claims: true
    pictures: null
    precision: float32
    pretrain:
      depth: 6
      train:
        batch_by_level: true
        batch_size: 48
        clip_norm: 1.0
        curriculum: 0.6
        decay_after_warmup: true
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        flops: null
        jacobian_penalty: 0.0
        keep: last
        lr: 0.007
        mixup: null
        optimizer: torch.optim:Muon
        optimizer_options: {adjust_lr_fn: match_rms_adamw}
        patience: null
        penalty: 0.2
        recipe: null
        schedule: cosine
        segments: 1
        steps: 10000
        test_segments: null
        warmup_steps: 50
        weight_decay: 0.05
    primary: [deq_better_ood/deq]
    probes: []
    question: Does a DEQ beat a fixed depth on more rules than both trained on?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 15, train_minutes: 
        15}
    search:
      enabled: true
      grid:
        lr: [0.0005, 0.0012, 0.003, 0.0075]
        penalty: null
        weight_decay: null
      seed: 0
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513,
      514]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {at_cap: null, max_iter: 32, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.02}
    start: initial
    supersedes: [rewrite]
    task: {class: deqlab.tasks.rewrite:SymbolicRewrite, greedy_size: 10, length: 
        6, letters: 26, max_pattern: 5, min_pattern: 3, operators: 14, 
        ordered_variables: true, test_size: 500, train_size: 60000, 
        validation_size: 400, variables: 6}
    test_levels: [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
    title: Symbolic Rewrite with 40 symbols
    train:
      batch_by_level: true
      batch_size: 48
      clip_norm: 1.0
      curriculum: null
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.003
      mixup: null
      optimizer: torch.optim:Muon
      optimizer_options: {adjust_lr_fn: match_rms_adamw}
      patience: null
      penalty: 0.2
      recipe: null
      schedule: cosine
      segments: 1
      steps: 1300
      test_segments: null
      warmup_steps: 30
      weight_decay: 0.05
    train_levels: [1.0, 2.0, 3.0, 4.0]
    validation_examples: 100
    validations: 4
    variants: [deq, fixed, stochastic, pretrained_stack]
figures: []
format_version: 2
lodopab: {source: download}
mnist: {source: mnist}
name: study
publish_inputs: false
results_dir: results
rules: []
run: [paper_rewrite]
variants:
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
  pretrained_stack:
    backward: {}
    cell: {}
    damping: null
    depth: 6
    gradient: null
    label: pretrained stack
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {lr: 1e-09, steps: 1, warmup_steps: 0}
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
