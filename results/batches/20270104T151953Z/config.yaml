compute: {allow_cpu: false, checkpoint_seconds: 120.0, gpus: true, jobs_per_gpu: 
    1, threads: 1, warm_start: true}
data_dir: data
experiments:
  paper_copy:
    backward: {max_iter: 30, tol: 0.02}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.transformer:TransformerCell, expansion: 2, heads: 
        3, max_positions: 180, positions: learned, slopes: null, 
        target_positions: independent, width: 48, windows: null}
    compile: false
    damping: 0.5
    depth: auto
    eval_batch_size: 25
    gradient: null
    gram: null
    hypotheses: {}
    metrics: {}
    min_accuracy: 0.9
    paper_claims: true
    pictures: null
    precision: float32
    pretrain:
      depth: 6
      train:
        batch_by_level: true
        batch_size: 16
        clip_norm: 1.0
        curriculum: 0.25
        decay_after_warmup: true
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        flops: null
        jacobian_penalty: 0.0
        keep: last
        lr: 0.015
        mixup: null
        optimizer: torch.optim:Muon
        optimizer_options: {}
        patience: null
        penalty: 0.2
        recipe: null
        schedule: cosine
        segments: 1
        steps: 9000
        test_segments: null
        warmup_steps: 50
        weight_decay: 0.1
    primary: [deq_better_ood/deq]
    probes: []
    question: Does a DEQ copy longer strings better, when it must find its place
      from the letters?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 15, train_minutes: 
        15}
    search:
      enabled: true
      grid:
        lr: [0.0003, 0.001, 0.003, 0.01]
        penalty: null
        weight_decay: null
      seed: 0
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513,
      514, 515, 516, 517, 518, 519]
    seeds_so_far: null
    shifts:
      between:
        levels: [15.0, 25.0, 35.0]
        task: {}
    snapshots: 0
    solver: {at_cap: null, max_iter: 40, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.02}
    start: initial
    supersedes: [copy]
    task: {class: deqlab.tasks.copy:SequenceCopy, greedy_size: 5, lookup: 3, 
        symbols: 26, test_size: 300, train_size: 40000, validation_size: 500}
    test_levels: [10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0, 80.0]
    title: Copy with independent offsets
    train:
      batch_by_level: true
      batch_size: 16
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
      optimizer_options: {}
      patience: null
      penalty: 0.2
      recipe: null
      schedule: cosine
      segments: 1
      steps: 1500
      test_segments: null
      warmup_steps: 50
      weight_decay: 0.01
    train_levels: [10.0, 20.0, 30.0, 40.0]
    validation_examples: 100
    validations: 3
    variants: [deq, fixed, stochastic]
figures: []
format_version: 2
lodopab: {source: download}
mnist: {source: mnist}
name: study
publish_inputs: false
results_dir: results
rules: []
run: [paper_copy]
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
