cluster: {account: null, cpu_partition: null, gpu_model: null, gpu_partition: 
    null, max_minutes: 1440, pack_minutes: 120}
compute: {allow_cpu: false, checkpoint_seconds: 120.0, gpus: true, jobs_per_gpu: 
    1, threads: 1, warm_start: true}
data_dir: data
experiments:
  blurry_mnist:
    backward: {max_iter: 30, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: absolute, stop: step, tol: 4.2e-08}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.dense:DenseCell, width: 90}
    damping: 1.0
    depth: 30
    eval_batch_size: 500
    gradient: null
    gram:
      both_definitions: false
      claim_level: 6.0
      definition: row_sums
      levels: [5.0, 6.0, 7.0, 8.0]
      orders: 10
      spurious_level: 5.0
      test_examples: null
      train_examples: null
    hypotheses: {}
    metrics: {}
    min_accuracy: 0.9
    paper_claims: true
    pictures: null
    pretrain: null
    primary: [deq_better_ood/deq, beats_depth_one/deq, 
        deq_deviation_falls_per_step/deq, gram_contrast_per_step]
    probes: [long, relative_stop, swapped]
    resources: {gpus: true, memory_mb: 4000, other_minutes: 20, train_minutes: 
        60}
    search:
      enabled: false
      grid: {lr: null, penalty: null, weight_decay: null}
      seed: 0
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113,
      114, 115, 116, 117, 118, 119, 120, 121, 122, 123, 124, 125]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {max_iter: 30, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: absolute, stop: step, tol: 0.001}
    start: initial
    task: {class: deqlab.tasks.mnist:Mnist, max_test: null, max_train: null, 
        mean: 0.1307, reference_blur: 0.0, shift: blur, source: data/mnist, std: 
        0.3081, test_share: 0.2, validation_share: 0.1}
    test_levels: [2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5]
    title: Blurry MNIST
    train:
      batch_by_level: false
      batch_size: 500
      clip_norm: null
      curriculum: null
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 60
      extra_loss: null
      jacobian_penalty: 0.0
      lr: 0.001
      mixup: null
      optimizer: adam
      optimizer_options: {}
      penalty: 0.0
      recipe: null
      schedule: step
      segments: 1
      steps: null
      warmup_steps: 0
      weight_decay: 0.001
    train_levels: [2.0, 2.5, 3.0, 3.5]
    validation_examples: null
    validations: 10
    variants: [deq, fixed, stochastic, shallow]
  bounds:
    architectures:
      contractive: {class: deqlab.models.capped:CappedContractiveCell, norm: 
          null, radius: 100.0, state_norm: 0.9, state_radius: null, width: 128}
      gradient_descent: {class: deqlab.models.capped:CappedGradientDescentCell, 
          norm: null, radius: 100.0, rank: 64, ridge: 0.01, state_norm: 1.0, 
          step: null}
      monotone: {class: deqlab.models.capped:CappedMonotoneCell, margin: 1.0, 
          norm: null, radius: 100.0, state_norm: 1.0, state_radius: null, step: 
          null, width: 128}
    backward: {max_iter: 50, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: scaled, stop: relative, tol: 0.01}
    certificates:
      data_free:
        architecture: contractive
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 20000
        examples_per_draw: 64
        features: pixels
        prior: data_free
        prior_scale: 0.03
        prior_share: 0.5
        prior_train: null
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          jacobian_penalty: 0.0
          lr: 0.002
          mixup: null
          optimizer: adam
          optimizer_options: {}
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
      data_free_conv:
        architecture: convolutional
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 4}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 30000
        examples_per_draw: 16
        features: pixels
        prior: data_free
        prior_scale: 0.03
        prior_share: 0.5
        prior_train: null
        priors_tried: 1000000000
        train:
          batch_by_level: false
          batch_size: 128
          clip_norm: 1.0
          curriculum: null
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          jacobian_penalty: 0.0
          lr: 0.1
          mixup: null
          optimizer: adam
          optimizer_options: {}
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 16000
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one:
          convolution: {kernel: 8}
        width: 16
      data_free_edges:
        architecture: contractive
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 20000
        examples_per_draw: 64
        features: edges
        prior: data_free
        prior_scale: 0.03
        prior_share: 0.5
        prior_train: null
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          jacobian_penalty: 0.0
          lr: 0.002
          mixup: null
          optimizer: adam
          optimizer_options: {}
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
      learned:
        architecture: contractive
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 20000
        examples_per_draw: 64
        features: pixels
        prior: learned
        prior_scale: 0.01
        prior_share: 0.7
        prior_train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          jacobian_penalty: 0.0
          lr: 0.003
          mixup: null
          optimizer: adam
          optimizer_options: {}
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          warmup_steps: 0
          weight_decay: 0.0001
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          jacobian_penalty: 0.0
          lr: 2e-05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 200
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
      learned_conv:
        architecture: convolutional
        convolution: {frequencies: 6, head_frequencies: 6, jitter: 0.12, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 30000
        examples_per_draw: 16
        features: pixels
        prior: learned
        prior_scale: 0.02
        prior_share: 0.5
        prior_train:
          batch_by_level: false
          batch_size: 128
          clip_norm: null
          curriculum: null
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          jacobian_penalty: 0.0
          lr: 0.05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          warmup_steps: 0
          weight_decay: 0.0
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 100
          clip_norm: null
          curriculum: null
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          jacobian_penalty: 0.0
          lr: 1e-05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          penalty: 0.0
          recipe: null
          schedule: constant
          segments: 1
          steps: 20
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 32
      learned_edges:
        architecture: contractive
        convolution: {frequencies: 5, head_frequencies: 4, jitter: 0.0, kernel: 
            6, rotations: 1}
        dataset: mnist
        delta: 0.025
        delta_monte_carlo: 0.01
        draws: 20000
        examples_per_draw: 64
        features: edges
        prior: learned
        prior_scale: 0.01
        prior_share: 0.5
        prior_train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          jacobian_penalty: 0.0
          lr: 0.003
          mixup: null
          optimizer: adam
          optimizer_options: {}
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          warmup_steps: 0
          weight_decay: 0.0001
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
          curriculum: null
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          jacobian_penalty: 0.0
          lr: 2e-05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 200
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
    ct_controls: true
    curves:
      n_params: [100, 10000, 1000000]
      n_samples: [100, 1000, 10000, 100000, 1000000, 10000000]
    datasets:
      ellipses: {angles: 10, beams: 23, class: deqlab.tasks.ellipses:Ellipses, 
          noise: 0.015, size: 16, test_size: 3000, train_size: 5000}
      mnist: {class: deqlab.tasks.mnist:Mnist, max_test: null, max_train: null, 
          mean: 0.1307, reference_blur: 0.0, shift: blur, source: data/mnist, 
          std: 0.3081, test_share: 0.2, validation_share: 0.0001}
    delta: 0.01
    estimation: {draws: 100, examples: 1000}
    eval_batch_size: 250
    n_samples: [10, 30, 100, 300, 3000]
    reconstruction:
      radii:
        contractive: [1.0, 100.0]
        gradient_descent: [1.0, 100.0]
        monotone: [1.0, 100.0]
      train:
        batch_by_level: false
        batch_size: 50
        clip_norm: null
        curriculum: null
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        jacobian_penalty: 0.0
        lr: 0.001
        mixup: null
        optimizer: adam
        optimizer_options: {}
        penalty: 0.0
        recipe: null
        schedule: cosine
        segments: 1
        steps: 800
        warmup_steps: 80
        weight_decay: 0.0
    resources: {gpus: true, memory_mb: 21000, other_minutes: 20, train_minutes: 
        60}
    seeds: [100, 101, 102, 103, 104]
    solver: {max_iter: 100, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: scaled, stop: relative, tol: 0.001}
    streamed: null
    subsamples: 200
    train:
      batch_by_level: false
      batch_size: 50
      clip_norm: null
      curriculum: null
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      jacobian_penalty: 0.0
      lr: 0.003
      mixup: null
      optimizer: adam
      optimizer_options: {}
      penalty: 0.0
      recipe: null
      schedule: cosine
      segments: 1
      steps: 200
      warmup_steps: 0
      weight_decay: 0.0
    untrained:
      architectures:
        contractive: {class: deqlab.models.contractive:ContractiveCell, radius: 
            1.0, state_radius: 0.9, width: 128}
        gradient_descent: {class: 
            deqlab.models.gradient_descent:GradientDescentCell, radius: 1.0, 
            rank: null, ridge: 0.01, step: null}
        monotone: {class: deqlab.models.monotone:MonotoneCell, margin: 1.0, 
            radius: 1.0, state_radius: 1.0, step: null, width: 128}
      datasets:
        ellipses_128: {angles: 30, beams: 183, class: 
            deqlab.tasks.ellipses:Ellipses, noise: 0.015, size: 128, test_size: 
            2, train_size: 16}
      estimation: {draws: 2, examples: null}
  copy:
    backward: {max_iter: 12, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: scaled, stop: relative, tol: 0.02}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.transformer:TransformerCell, expansion: 2, heads: 
        4, max_positions: 22, positions: learned, slopes: null, width: 48, 
        windows: null}
    damping: 1.0
    depth: auto
    eval_batch_size: 100
    gradient: null
    gram: null
    hypotheses: {}
    metrics: {}
    min_accuracy: 0.5
    paper_claims: true
    pictures: null
    pretrain:
      depth: 6
      train:
        batch_by_level: false
        batch_size: 32
        clip_norm: 1.0
        curriculum: null
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        jacobian_penalty: 0.0
        lr: 0.008
        mixup: null
        optimizer: adamw
        optimizer_options: {}
        penalty: 0.2
        recipe: null
        schedule: cosine
        segments: 1
        steps: 2500
        warmup_steps: 100
        weight_decay: 0.001
    primary: [deq_better_ood/deq]
    probes: [long, relative_stop, swapped]
    resources: {gpus: true, memory_mb: 4000, other_minutes: 20, train_minutes: 
        60}
    search:
      enabled: false
      grid:
        lr: [0.0005, 0.001, 0.002]
        penalty: null
        weight_decay: null
      seed: 0
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113,
      114, 115, 116, 117, 118, 119]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {max_iter: 32, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: scaled, stop: residual, tol: 0.03}
    start: initial
    task: {class: deqlab.tasks.copy:SequenceCopy, greedy_size: 10, lookup: null, 
        symbols: 26, test_size: 500, train_size: 20000, validation_size: 200}
    test_levels: [3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0]
    title: Sequence Copy
    train:
      batch_by_level: false
      batch_size: 32
      clip_norm: 1.0
      curriculum: null
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      jacobian_penalty: 0.0
      lr: 0.004
      mixup: null
      optimizer: adamw
      optimizer_options: {}
      penalty: 0.2
      recipe: null
      schedule: cosine
      segments: 1
      steps: 2500
      warmup_steps: 100
      weight_decay: 0.001
    train_levels: [3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
    validation_examples: null
    validations: 10
    variants: [deq, fixed, shallow]
  depth_ladder:
    backward: {max_iter: 30, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: absolute, stop: step, tol: 4.2e-08}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.dense:DenseCell, width: 90}
    damping: 1.0
    depth: 30
    eval_batch_size: 500
    gradient: null
    gram:
      both_definitions: true
      claim_level: 6.0
      definition: row_sums
      levels: [5.0, 6.0, 7.0, 8.0]
      orders: 10
      spurious_level: 5.0
      test_examples: 1000
      train_examples: 10000
    hypotheses:
      depth_fits_better: {above: 0.0, baseline: shallow, below: null, budget: 
          null, half_width: null, levels: training, metric: null, minus: null, 
          primary: false, probe: native, shift: null, statement: null, variant: 
          deq_scaled}
      depth_helps_faded: {above: 0.0, baseline: shallow, below: null, budget: 
          null, half_width: null, levels: shifted, metric: null, minus: null, 
          primary: false, probe: native, shift: faded, statement: null, variant: 
          deq_scaled}
      depth_helps_noisy: {above: 0.0, baseline: shallow, below: null, budget: 
          null, half_width: null, levels: shifted, metric: null, minus: null, 
          primary: false, probe: native, shift: noisy, statement: null, variant: 
          deq_scaled}
      depth_helps_restored: {above: 0.0, baseline: shallow, below: null, budget: 
          null, half_width: null, levels: shifted, metric: null, minus: null, 
          primary: false, probe: native, shift: restored, statement: null, 
          variant: deq_scaled}
      depth_helps_turned: {above: 0.0, baseline: shallow, below: null, budget: 
          null, half_width: null, levels: shifted, metric: null, minus: null, 
          primary: false, probe: native, shift: turned, statement: null, variant: 
          deq_scaled}
      three_layers_help: {above: 0.0, baseline: shallow, below: null, budget: 
          null, half_width: null, levels: shifted, metric: null, minus: null, 
          primary: false, probe: native, shift: null, statement: null, variant: 
          depth3}
      untying_helps: {above: 0.0, baseline: depth3, below: null, budget: null, 
          half_width: null, levels: shifted, metric: null, minus: null, primary: 
          false, probe: native, shift: null, statement: null, variant: untied3}
    metrics: {}
    min_accuracy: 0.9
    paper_claims: true
    pictures: null
    pretrain: null
    primary: []
    probes: []
    resources: {gpus: true, memory_mb: 4000, other_minutes: 20, train_minutes: 
        60}
    search:
      enabled: false
      grid: {lr: null, penalty: null, weight_decay: null}
      seed: 0
    seeds: [200, 201, 202, 203, 204, 205, 206, 207, 208, 209]
    seeds_so_far: null
    shifts:
      faded:
        levels: [0.4, 0.6, 0.8]
        task: {shift: contrast}
      noisy:
        levels: [0.2, 0.4, 0.6]
        task: {shift: noise}
      restored:
        levels: [4.0, 4.5, 5.0, 5.5]
        task: {reference_blur: 3.5, shift: blur_restored}
      turned:
        levels: [15.0, 30.0, 45.0]
        task: {shift: rotation}
    snapshots: 6
    solver: {max_iter: 30, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: absolute, stop: step, tol: 0.001}
    start: initial
    task: {class: deqlab.tasks.mnist:Mnist, max_test: null, max_train: null, 
        mean: 0.1307, reference_blur: 0.0, shift: blur, source: data/mnist, std: 
        0.3081, test_share: 0.2, validation_share: 0.1}
    test_levels: [2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5]
    title: Depth ladder
    train:
      batch_by_level: false
      batch_size: 500
      clip_norm: null
      curriculum: null
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 60
      extra_loss: null
      jacobian_penalty: 0.0
      lr: 0.001
      mixup: null
      optimizer: adam
      optimizer_options: {}
      penalty: 0.0
      recipe: null
      schedule: step
      segments: 1
      steps: null
      warmup_steps: 0
      weight_decay: 0.001
    train_levels: [2.0, 2.5, 3.0, 3.5]
    validation_examples: null
    validations: 10
    variants: [shallow, depth3, depth10, fixed, untied3, deq_scaled]
  prefix_sums:
    backward: {max_iter: 20, memory: 5, method: picard, mixing: 1.0, ridge: 
        0.0001, ridge_mode: scaled, stop: relative, tol: 0.01}
    budget_solvers: [picard, anderson]
    budgets: [8, 16, 32, 64, 128, 256, 512]
    cell: {class: deqlab.models.convolution1d:Convolution1dCell, kernel: 3, 
        width: 24}
    damping: 1.0
    depth: 10
    eval_batch_size: 100
    gradient: null
    gram: null
    hypotheses: {}
    metrics: {}
    min_accuracy: 0.5
    paper_claims: true
    pictures: null
    pretrain:
      depth: 10
      train:
        batch_by_level: false
        batch_size: 32
        clip_norm: 1.0
        curriculum: null
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        jacobian_penalty: 0.0
        lr: 0.01
        mixup: null
        optimizer: adamw
        optimizer_options: {}
        penalty: 0.0
        recipe: null
        schedule: cosine
        segments: 1
        steps: 400
        warmup_steps: 25
        weight_decay: 0.001
    primary: [deq_better_at_equal_budget/deq]
    probes: []
    resources: {gpus: true, memory_mb: 4000, other_minutes: 10, train_minutes: 
        15}
    search:
      enabled: false
      grid: {lr: null, penalty: null, weight_decay: null}
      seed: 0
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113,
      114, 115, 116, 117, 118, 119]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {max_iter: 24, memory: 5, method: picard, mixing: 1.0, ridge: 0.0001,
      ridge_mode: scaled, stop: relative, tol: 0.001}
    start: initial
    task: {class: deqlab.tasks.prefix_sums:PrefixSums, test_size: 100, 
        train_size: 4000, validation_size: 100}
    test_levels: [8.0, 16.0, 64.0, 256.0]
    title: Prefix Sums
    train:
      batch_by_level: false
      batch_size: 32
      clip_norm: 1.0
      curriculum: null
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      jacobian_penalty: 0.0
      lr: 0.0005
      mixup: null
      optimizer: adamw
      optimizer_options: {}
      penalty: 0.0
      recipe: null
      schedule: cosine
      segments: 1
      steps: 400
      warmup_steps: 25
      weight_decay: 0.001
    train_levels: [2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
    validation_examples: null
    validations: 10
    variants: [deq, phantom, jfb, fixed, stochastic, shallow]
  rewrite:
    backward: {max_iter: 12, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: scaled, stop: relative, tol: 0.02}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.transformer:TransformerCell, expansion: 2, heads: 
        4, max_positions: 32, positions: learned, slopes: null, width: 48, 
        windows: null}
    damping: 1.0
    depth: auto
    eval_batch_size: 100
    gradient: null
    gram: null
    hypotheses: {}
    metrics: {}
    min_accuracy: 0.5
    paper_claims: true
    pictures: null
    pretrain:
      depth: 4
      train:
        batch_by_level: false
        batch_size: 32
        clip_norm: 1.0
        curriculum: null
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        jacobian_penalty: 0.0
        lr: 0.006
        mixup: null
        optimizer: adamw
        optimizer_options: {}
        penalty: 0.2
        recipe: null
        schedule: cosine
        segments: 1
        steps: 3000
        warmup_steps: 200
        weight_decay: 0.1
    primary: [deq_better_ood/deq]
    probes: [long, relative_stop, swapped]
    resources: {gpus: true, memory_mb: 4000, other_minutes: 20, train_minutes: 
        60}
    search:
      enabled: false
      grid: {lr: null, penalty: null, weight_decay: null}
      seed: 0
    seeds: [100, 101, 102, 103, 104, 105, 106, 107, 108, 109, 110, 111, 112, 113,
      114, 115, 116, 117, 118, 119]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {max_iter: 32, memory: 5, method: anderson, mixing: 1.0, ridge: 
        0.0001, ridge_mode: scaled, stop: residual, tol: 0.03}
    start: initial
    task: {class: deqlab.tasks.rewrite:SymbolicRewrite, greedy_size: 10, length: 
        4, letters: 6, max_pattern: 2, min_pattern: 2, operators: 3, 
        ordered_variables: true, test_size: 500, train_size: 40000, 
        validation_size: 150, variables: 2}
    test_levels: [1.0, 2.0, 3.0, 4.0]
    title: Symbolic Rewrite
    train:
      batch_by_level: false
      batch_size: 32
      clip_norm: 1.0
      curriculum: null
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      jacobian_penalty: 0.0
      lr: 0.004
      mixup: null
      optimizer: adamw
      optimizer_options: {}
      penalty: 0.2
      recipe: null
      schedule: cosine
      segments: 1
      steps: 3000
      warmup_steps: 100
      weight_decay: 0.1
    train_levels: [1.0, 2.0]
    validation_examples: null
    validations: 10
    variants: [deq, fixed, shallow]
figures: []
lodopab: {source: download}
mnist: {source: data/mnist}
name: study
results_dir: results
reuse: []
rules: []
run: [blurry_mnist, depth_ladder, copy, rewrite, prefix_sums, bounds]
variants:
  cnn:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: null
    model: {class: deqlab.models.baselines:CNN}
    options: {}
    policy: plain
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
  depth10:
    backward: {}
    cell: {}
    damping: null
    depth: 10
    gradient: null
    label: null
    model: null
    options: {}
    policy: fixed
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
  depth3:
    backward: {}
    cell: {}
    damping: null
    depth: 3
    gradient: null
    label: null
    model: null
    options: {}
    policy: fixed
    solver: {}
    start: null
    train: {}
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
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
  deq_scaled:
    backward: {ridge_mode: scaled}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: DEQ with our solver
    model: null
    options: {}
    policy: equilibrium
    solver: {ridge_mode: scaled}
    start: null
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
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
  jfb:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {damping: null, method: jacobian_free, steps: null}
    label: null
    model: null
    options: {}
    policy: equilibrium
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
  linear:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: null
    model: {class: deqlab.models.baselines:Linear}
    options: {}
    policy: plain
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
  mlp:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: null
    model: {class: deqlab.models.baselines:MLP}
    options: {}
    policy: plain
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
  phantom:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {damping: 0.5, method: phantom, steps: 5}
    label: null
    model: null
    options: {}
    policy: equilibrium
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
  shallow:
    backward: {}
    cell: {}
    damping: null
    depth: 1
    gradient: null
    label: null
    model: null
    options: {}
    policy: fixed
    solver: {}
    start: null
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
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
  untied3:
    backward: {}
    cell: {}
    damping: null
    depth: 3
    gradient: null
    label: null
    model: null
    options: {}
    policy: untied
    solver: {}
    start: null
    train: {}
    train_levels: null
    weights: null
