compute: {allow_cpu: false, checkpoint_seconds: 120.0, gpus: true, jobs_per_gpu: 
    1, threads: 1, warm_start: true}
data_dir: data
experiments:
  deblurring_again:
    backward: {}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.deblurring:PosteriorCell, penalty: 5.0, width: 
        90}
    compile: false
    damping: 1.0
    depth: auto
    eval_batch_size: 250
    gradient: {advance: false, damping: null, method: jacobian_free, steps: null,
      weight: null}
    gram: null
    hypotheses:
      equilibrium_beats_clipped_mmse: {above: 0.0, baseline: mmse_clipped, 
          baseline_budget: null, below: null, budget: null, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: null, variant: deq_mmse}
      equilibrium_beats_clipped_wiener: {above: 0.0, baseline: wiener_clipped, 
          baseline_budget: null, below: null, budget: null, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: null, variant: deq_mmse}
      equilibrium_beats_mmse: {above: 0.0, baseline: mmse, baseline_budget: null,
        below: null, budget: null, half_width: 0.005, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: 'With the same prior, the equilibrium beats the linear filter',
        variant: deq_mmse}
      leads_if_told_too_little: {above: 0.0, baseline: mmse, baseline_budget: 
          null, below: null, budget: null, half_width: null, levels: shifted, 
          metric: null, minus: null, primary: false, probe: native, shift: 
          told_too_little, statement: null, variant: deq_mmse}
      leads_if_told_too_much: {above: 0.0, baseline: mmse, baseline_budget: null,
        below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: told_too_much,
        statement: null, variant: deq_mmse}
      leads_without_shift: {above: 0.0, baseline: mmse, baseline_budget: null, 
          below: null, budget: null, half_width: null, levels: training, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: deq_mmse}
    metrics: {}
    min_accuracy: 0.5
    paper_claims: false
    pictures:
      iterations: [1, 3, 10, 100]
      levels: [2.0, 4.0, 5.5]
      variant: deq_mmse
    precision: float32
    pretrain: null
    primary: [equilibrium_beats_mmse]
    probes: []
    question: Does an equilibrium undo it better than a linear filter with the 
      same prior?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 15, train_minutes: 
        15}
    search:
      enabled: true
      grid:
        lr: [0.003, 0.01, 0.03]
        penalty: null
        weight_decay: null
      seed: 0
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513,
      514]
    seeds_so_far: null
    shifts:
      told_too_little:
        levels: [4.0, 5.0]
        task: {sigma_error: -0.1}
      told_too_much:
        levels: [4.0, 5.0]
        task: {sigma_error: 0.1}
    snapshots: 0
    solver: {at_cap: null, max_iter: 100, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.001}
    start: initial
    supersedes: []
    task: {class: deqlab.tasks.known_blur:KnownBlur, max_test: 4000, max_train: 
        16000, mean: 0.0, noise: 0.015, oversampling: 4, reference_blur: 0.0, 
        shift: blur, sigma_error: 0.0, source: mnist, std: 1.0, test_share: 0.2, 
        validation_share: 0.1}
    test_levels: [2.0, 3.5, 4.0, 4.5, 5.0, 5.5]
    title: Known blur, with one prior
    train:
      batch_by_level: false
      batch_size: 100
      clip_norm: null
      curriculum: null
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 4
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.01
      mixup: null
      optimizer: adam
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: cosine
      segments: 1
      steps: null
      test_segments: null
      warmup_steps: 0
      weight_decay: 0.001
    train_levels: [2.0, 2.5, 3.0, 3.5]
    validation_examples: 500
    validations: 4
    variants: [deq_mmse, mmse, mmse_clipped, wiener_clipped]
figures: []
format_version: 2
lodopab: {source: download}
mnist: {source: mnist}
name: study
publish_inputs: false
results_dir: results
rules: []
run: [deblurring_again]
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
  deq_mmse:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: DEQ with the Wiener filter's prior
    model: null
    options: {}
    policy: equilibrium
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train:
      recipe: {class: deqlab.training.image_prior:ImagePrior}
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
  mmse:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: Wiener filter
    model: {class: deqlab.models.deblurring:LinearMmse}
    options: {}
    policy: plain
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train:
      recipe: {class: deqlab.training.image_prior:ImagePrior}
    train_levels: null
    weights: null
  mmse_clipped:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: clipped Wiener filter
    model: {class: deqlab.models.deblurring:ClippedMmse}
    options: {}
    policy: plain
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train:
      recipe: {class: deqlab.training.image_prior:ImagePrior}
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
  wiener_clipped:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: clipped ridge filter
    model: {class: deqlab.models.deblurring:ClippedWiener, ridge: 3e-05}
    options: {}
    policy: plain
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
