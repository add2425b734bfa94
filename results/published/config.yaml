compute: {allow_cpu: false, checkpoint_seconds: 120.0, gpus: true, jobs_per_gpu: 
    1, threads: 1, warm_start: true}
data_dir: data
experiments:
  blurry_mnist:
    backward: {max_iter: 30, method: anderson, ridge_mode: absolute, stop: step, 
        tol: 4.2e-08}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.dense:DenseCell, width: 90}
    compile: false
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
    precision: float32
    pretrain: null
    primary: [deq_better_ood/deq, beats_depth_one/deq, 
        deq_deviation_falls_per_step/deq, gram_contrast_per_step]
    probes: [long, relative_stop, swapped]
    question: null
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 20, train_minutes: 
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
    solver: {at_cap: null, max_iter: 30, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: absolute, stop: step, tol: 0.001}
    start: initial
    supersedes: []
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
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 60
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.001
      mixup: null
      optimizer: adam
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: step
      segments: 1
      steps: null
      test_segments: null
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
    backward: {max_iter: 50, stop: relative, tol: 0.01}
    certificates:
      data_free:
        architecture: contractive
        cell: null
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
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.002
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
      data_free_conv:
        architecture: convolutional
        cell: null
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
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.1
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 16000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one:
          convolution: {kernel: 8}
        width: 16
      data_free_edges:
        architecture: contractive
        cell: null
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
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.002
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
      learned:
        architecture: contractive
        cell: null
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
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0001
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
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
          lr: 2e-05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 200
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 128
      learned_conv:
        architecture: convolutional
        cell: null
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
          decay_after_warmup: true
          decay_every_epochs: 50
          decay_factor: 0.1
          ema: null
          epochs: null
          extra_loss: null
          flops: null
          jacobian_penalty: 0.0
          keep: last
          lr: 0.05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 100
          clip_norm: null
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
          lr: 1e-05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: constant
          segments: 1
          steps: 20
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
        tuned_depth_one: {}
        width: 32
      learned_edges:
        architecture: contractive
        cell: null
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
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 6000
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0001
        priors_tried: 100
        train:
          batch_by_level: false
          batch_size: 250
          clip_norm: null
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
          lr: 2e-05
          mixup: null
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 200
          test_segments: null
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
    estimation: {draws: 100, draws_per_job: null, examples: 1000}
    eval_batch_size: 250
    groups:
      figure_1:
        architectures:
          contractive: {class: deqlab.models.contractive:ContractiveCell, radius: 
              1.0, state_radius: 0.9, width: 128}
          gradient_descent: {class: 
              deqlab.models.gradient_descent:GradientDescentCell, radius: 1.0, 
              rank: null, ridge: 0.01, step: null}
          monotone: {class: deqlab.models.monotone:MonotoneCell, margin: 1.0, 
              radius: 1.0, state_radius: 1.0, step: null, width: 128}
        backward: null
        datasets:
          ellipses_paper: {angles: 30, beams: 183, class: 
              deqlab.tasks.ellipses:Ellipses, noise: 0.015, size: 128, test_size: 
              2, train_size: 64}
        estimation: {draws: 100, draws_per_job: 10, examples: null}
        n_samples: []
        seeds: []
        seeds_so_far: null
        solver: null
        train: null
      figure_2:
        architectures:
          contractive: {class: deqlab.models.contractive:ContractiveCell, radius: 
              1.0, state_radius: 0.9, width: 128}
          gradient_descent: {class: 
              deqlab.models.gradient_descent:GradientDescentCell, radius: 1.0, 
              rank: 128, ridge: 0.01, step: null}
          monotone: {class: deqlab.models.monotone:MonotoneCell, margin: 1.0, 
              radius: 1.0, state_radius: 1.0, step: null, width: 128}
        backward: {max_iter: 50, tol: 0.0005}
        datasets:
          mnist_paper: {class: deqlab.tasks.mnist:Mnist, max_test: null, 
              max_train: null, mean: 0.1307, reference_blur: 0.0, shift: blur, 
              source: data/mnist, std: 0.3081, test_share: 0.2, validation_share: 
              0.0001}
        estimation: {draws: 100, draws_per_job: null, examples: null}
        n_samples: [10, 30, 100, 300, 1000, 3000, 10000, 59990]
        seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 
            513, 514]
        seeds_so_far: null
        solver: null
        train:
          batch_by_level: false
          batch_size: 100
          clip_norm: null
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
          optimizer: adam
          optimizer_options: {}
          patience: null
          penalty: 0.0
          recipe: null
          schedule: cosine
          segments: 1
          steps: 800
          test_segments: null
          warmup_steps: 0
          weight_decay: 0.0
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
        decay_after_warmup: false
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        flops: null
        jacobian_penalty: 0.0
        keep: last
        lr: 0.001
        mixup: null
        optimizer: adam
        optimizer_options: {}
        patience: null
        penalty: 0.0
        recipe: null
        schedule: cosine
        segments: 1
        steps: 800
        test_segments: null
        warmup_steps: 80
        weight_decay: 0.0
    resources: {gpus: auto, memory_mb: 8000, other_minutes: 20, train_minutes: 
        60}
    seeds: [100, 101, 102, 103, 104]
    solver: {at_cap: null, max_iter: 100, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.001}
    streamed:
      admm_steps: 35
      architectures:
        convolutional_regulariser: {class: 
            deqlab.models.regulariser:ConvolutionalRegulariserCell, filters: 1, 
            kernel: 2, radius: 0.015, ridge: 0.0001}
      backward: null
      datasets:
        ellipses_streamed: {angles: 10, beams: 23, class: 
            deqlab.tasks.ellipses:Ellipses, noise: 0.015, size: 16, test_size: 
            20000, train_size: 2000}
      estimation: {draws: 10, draws_per_job: null, examples: 200}
      n_samples: [1000, 3000, 10000, 30000, 100000, 300000, 1000000, 3000000]
      seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 
          313, 314]
      solver: {at_cap: null, max_iter: 300, memory: 5, method: anderson, mixing: 
          1.0, ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 1e-05}
      train:
        batch_by_level: false
        batch_size: 100
        clip_norm: null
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
        lr: 0.001
        mixup: null
        optimizer: adam
        optimizer_options: {}
        patience: null
        penalty: 0.0
        recipe: null
        schedule: cosine
        segments: 1
        steps: 100
        test_segments: null
        warmup_steps: 0
        weight_decay: 0.0
      train_size: 1000
    subsamples: 200
    train:
      batch_by_level: false
      batch_size: 50
      clip_norm: null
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
      optimizer: adam
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: cosine
      segments: 1
      steps: 200
      test_segments: null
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
      backward: null
      datasets:
        ellipses_128: {angles: 30, beams: 183, class: 
            deqlab.tasks.ellipses:Ellipses, noise: 0.015, size: 128, test_size: 
            2, train_size: 16}
      estimation: {draws: 2, draws_per_job: null, examples: null}
      solver: null
  copy:
    backward: {max_iter: 12, method: anderson, ridge_mode: scaled, stop: 
        relative, tol: 0.02}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.transformer:TransformerCell, expansion: 2, heads: 
        4, max_positions: 22, positions: learned, slopes: null, target_positions: 
        following, width: 48, windows: null}
    compile: false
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
    precision: float32
    pretrain:
      depth: 6
      train:
        batch_by_level: false
        batch_size: 32
        clip_norm: 1.0
        curriculum: null
        decay_after_warmup: false
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        flops: null
        jacobian_penalty: 0.0
        keep: last
        lr: 0.008
        mixup: null
        optimizer: adamw
        optimizer_options: {}
        patience: null
        penalty: 0.2
        recipe: null
        schedule: cosine
        segments: 1
        steps: 2500
        test_segments: null
        warmup_steps: 100
        weight_decay: 0.001
    primary: [deq_better_ood/deq]
    probes: [long, relative_stop, swapped]
    question: null
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 20, train_minutes: 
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
    solver: {at_cap: null, max_iter: 32, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: scaled, stop: residual, tol: 0.03}
    start: initial
    supersedes: []
    task: {class: deqlab.tasks.copy:SequenceCopy, greedy_size: 10, lookup: null, 
        symbols: 26, test_size: 500, train_size: 20000, validation_size: 200}
    test_levels: [3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0]
    title: Sequence Copy
    train:
      batch_by_level: false
      batch_size: 32
      clip_norm: 1.0
      curriculum: null
      decay_after_warmup: false
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.004
      mixup: null
      optimizer: adamw
      optimizer_options: {}
      patience: null
      penalty: 0.2
      recipe: null
      schedule: cosine
      segments: 1
      steps: 2500
      test_segments: null
      warmup_steps: 100
      weight_decay: 0.001
    train_levels: [3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
    validation_examples: null
    validations: 10
    variants: [deq, fixed, shallow]
  deblurring:
    backward: {max_iter: 30, method: anderson, stop: relative, tol: 0.001}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.deblurring:AdmmCell, penalty: 0.002, ridge: 
        0.0001, width: 90}
    compile: false
    damping: 1.0
    depth: auto
    eval_batch_size: 100
    gradient: {advance: false, damping: null, method: jacobian_free, steps: null,
      weight: null}
    gram: null
    hypotheses:
      equilibrium_beats_clipped_wiener: {above: 0.0, baseline: wiener_clipped, 
          baseline_budget: null, below: null, budget: null, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: DEQ beats the clipped ridge filter (a 
          control added afterwards), variant: deq}
      equilibrium_beats_mmse: {above: 0.0, baseline: mmse, baseline_budget: null,
        below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: DEQ beats the Wiener filter (a control added afterwards), 
          variant: deq}
      equilibrium_beats_seeing_all: {above: 0.0, baseline: blurred_all, 
          baseline_budget: null, below: null, budget: null, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: null, variant: deq}
      equilibrium_beats_sharp_wiener: {above: 0.0, baseline: wiener_sharp, 
          baseline_budget: null, below: null, budget: null, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: null, variant: deq}
      equilibrium_beats_ten_steps: {above: 0.0, baseline: admm10, 
          baseline_budget: null, below: null, budget: null, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: null, variant: deq}
      equilibrium_beats_wiener: {above: 0.0, baseline: wiener, baseline_budget: 
          null, below: null, budget: null, half_width: 0.015, levels: shifted, 
          metric: null, minus: null, primary: false, probe: native, shift: null, 
          statement: The equilibrium beats an untuned ridge filter, variant: deq}
      leads_if_told_too_little: {above: 0.0, baseline: wiener, baseline_budget: 
          null, below: null, budget: null, half_width: null, levels: shifted, 
          metric: null, minus: null, primary: false, probe: native, shift: 
          told_too_little, statement: null, variant: deq}
      leads_if_told_too_much: {above: 0.0, baseline: wiener, baseline_budget: 
          null, below: null, budget: null, half_width: null, levels: shifted, 
          metric: null, minus: null, primary: false, probe: native, shift: 
          told_too_much, statement: null, variant: deq}
    metrics: {}
    min_accuracy: 0.5
    paper_claims: false
    pictures:
      iterations: [1, 3, 10, 80]
      levels: [2.0, 4.0, 5.5]
      variant: deq
    precision: float32
    pretrain: null
    primary: [equilibrium_beats_wiener]
    probes: []
    question: Does an equilibrium undo it better than a filter?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 20, train_minutes: 
        60}
    search:
      enabled: false
      grid: {lr: null, penalty: null, weight_decay: null}
      seed: 0
    seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 313,
      314]
    seeds_so_far: null
    shifts:
      told_too_little:
        levels: [4.0, 5.0]
        task: {sigma_error: -0.1}
      told_too_much:
        levels: [4.0, 5.0]
        task: {sigma_error: 0.1}
    snapshots: 0
    solver: {at_cap: last, max_iter: 80, memory: 5, method: picard, mixing: 1.0, 
        ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.001}
    start: initial
    supersedes: []
    task: {class: deqlab.tasks.known_blur:KnownBlur, max_test: 4000, max_train: 
        16000, mean: 0.0, noise: 0.015, oversampling: 1, reference_blur: 0.0, 
        shift: blur, sigma_error: 0.0, source: data/mnist, std: 1.0, test_share: 
        0.2, validation_share: 0.1}
    test_levels: [2.0, 3.5, 4.0, 4.5, 5.0, 5.5]
    title: Known blur
    train:
      batch_by_level: false
      batch_size: 100
      clip_norm: null
      curriculum: null
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 8
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.003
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
    validation_examples: null
    validations: 4
    variants: [deq, admm10, wiener, wiener_sharp, blurred, blurred_all, 
        wiener_clipped, mmse]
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
    supersedes: [deblurring]
    task: {class: deqlab.tasks.known_blur:KnownBlur, max_test: 4000, max_train: 
        16000, mean: 0.0, noise: 0.015, oversampling: 4, reference_blur: 0.0, 
        shift: blur, sigma_error: 0.0, source: data/mnist, std: 1.0, test_share: 
        0.2, validation_share: 0.1}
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
  depth_ladder:
    backward: {max_iter: 30, method: anderson, ridge_mode: absolute, stop: step, 
        tol: 4.2e-08}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.dense:DenseCell, width: 90}
    compile: false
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
      depth_fits_better: {above: 0.0, baseline: shallow, baseline_budget: null, 
          below: null, budget: null, half_width: null, levels: training, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: deq_scaled}
      depth_helps_faded: {above: 0.0, baseline: shallow, baseline_budget: null, 
          below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: faded, 
          statement: null, variant: deq_scaled}
      depth_helps_noisy: {above: 0.0, baseline: shallow, baseline_budget: null, 
          below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: noisy, 
          statement: null, variant: deq_scaled}
      depth_helps_restored: {above: 0.0, baseline: shallow, baseline_budget: 
          null, below: null, budget: null, half_width: null, levels: shifted, 
          metric: null, minus: null, primary: false, probe: native, shift: 
          restored, statement: null, variant: deq_scaled}
      depth_helps_turned: {above: 0.0, baseline: shallow, baseline_budget: null, 
          below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: turned, 
          statement: null, variant: deq_scaled}
      three_layers_help: {above: 0.0, baseline: shallow, baseline_budget: null, 
          below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: depth3}
      untying_helps: {above: 0.0, baseline: depth3, baseline_budget: null, below: 
          null, budget: null, half_width: null, levels: shifted, metric: null, 
          minus: null, primary: false, probe: native, shift: null, statement: 
          null, variant: untied3}
    metrics: {}
    min_accuracy: 0.9
    paper_claims: true
    pictures: null
    precision: float32
    pretrain: null
    primary: []
    probes: []
    question: From which depth on, and under which shifts, does depth hurt?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 20, train_minutes: 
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
    solver: {at_cap: null, max_iter: 30, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: absolute, stop: step, tol: 0.001}
    start: initial
    supersedes: []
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
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 60
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.001
      mixup: null
      optimizer: adam
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: step
      segments: 1
      steps: null
      test_segments: null
      warmup_steps: 0
      weight_decay: 0.001
    train_levels: [2.0, 2.5, 3.0, 3.5]
    validation_examples: null
    validations: 10
    variants: [shallow, depth3, depth10, fixed, untied3, deq_scaled]
  equal_compute:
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
    question: Which gradient solves the most large mazes for the same training 
      FLOPs?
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
    supersedes: [mazes]
    task: {carving: depth_first, class: deqlab.tasks.mazes:Mazes, crossroads: 
        0.1, cycles: 0.0, test_size: 200, train_size: 20000, validation_size: 
        1000}
    test_levels: [5.0, 15.0]
    title: Depth-first mazes at equal compute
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
  long_copy:
    backward: {max_iter: 30, method: anderson, stop: relative, tol: 0.001}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.transformer:TransformerCell, expansion: 2, heads: 
        4, max_positions: 180, positions: windows, slopes: null, 
        target_positions: following, width: 48, windows: null}
    compile: false
    damping: 1.0
    depth: 8
    eval_batch_size: 25
    gradient: {advance: true, damping: 0.8, method: phantom, steps: 3, weight: 
        null}
    gram: null
    hypotheses:
      deq_beats_depth_4: {above: 0.0, baseline: depth4, baseline_budget: null, 
          below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: deq}
      deq_beats_depth_one: {above: 0.0, baseline: shallow, baseline_budget: null,
        below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: deq}
      deq_beats_twin: {above: 0.0, baseline: fixed, baseline_budget: null, below: 
          null, budget: null, half_width: 0.03, levels: shifted, metric: null, 
          minus: null, primary: false, probe: native, shift: null, statement: A 
          DEQ beats its fixed-depth twin, variant: deq}
      deq_loses_less:
        above: 0.0
        baseline: fixed
        baseline_budget: null
        below: null
        budget: null
        half_width: null
        levels: shifted
        metric: null
        minus: {baseline: fixed, probe: native, variant: deq}
        primary: false
        probe: long
        shift: null
        statement: The DEQ loses less when both run four times as long
        variant: deq
      deq_loses_less_than_depth_4:
        above: 0.0
        baseline: depth4
        baseline_budget: null
        below: null
        budget: null
        half_width: null
        levels: shifted
        metric: null
        minus: {baseline: depth4, probe: native, variant: deq}
        primary: false
        probe: long
        shift: null
        statement: The DEQ loses less than depth 4 when both run four times as 
          long
        variant: deq
      papers_deq_beats_twin: {above: 0.0, baseline: fixed, baseline_budget: null,
        below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: deq_paper}
      papers_deq_loses_less:
        above: 0.0
        baseline: fixed
        baseline_budget: null
        below: null
        budget: null
        half_width: null
        levels: shifted
        metric: null
        minus: {baseline: fixed, probe: native, variant: deq_paper}
        primary: false
        probe: long
        shift: null
        statement: The DEQ trained as by Liang et al. loses less than fixed 
          depth when both run four times as long
        variant: deq_paper
    metrics: {}
    min_accuracy: 0.5
    paper_claims: false
    pictures: null
    precision: float32
    pretrain: null
    primary: [deq_beats_twin, deq_loses_less]
    probes: [long]
    question: Does a DEQ beat a fixed depth on longer strings than both trained 
      on?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 20, train_minutes: 
        60}
    search:
      enabled: true
      grid:
        lr: [0.001, 0.0025, 0.005]
        penalty: null
        weight_decay: null
      seed: 0
    seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 313,
      314, 315]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {at_cap: last, max_iter: 8, memory: 5, method: picard, mixing: 1.0, 
        ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.01}
    start: initial
    supersedes: []
    task: {class: deqlab.tasks.copy:SequenceCopy, greedy_size: 5, lookup: 3, 
        symbols: 26, test_size: 400, train_size: 13000, validation_size: 200}
    test_levels: [20.0, 40.0, 60.0, 80.0]
    title: Long Copy
    train:
      batch_by_level: true
      batch_size: 16
      clip_norm: 1.0
      curriculum: null
      decay_after_warmup: false
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.005
      mixup: null
      optimizer: adamw
      optimizer_options:
        betas: [0.9, 0.99]
      patience: null
      penalty: 0.0
      recipe: null
      schedule: cosine
      segments: 1
      steps: 4000
      test_segments: null
      warmup_steps: 150
      weight_decay: 0.01
    train_levels: [10.0, 15.0, 20.0, 25.0, 30.0, 35.0, 40.0]
    validation_examples: 50
    validations: 5
    variants: [deq, fixed, deq_paper, depth4, shallow]
  mazes:
    backward: {max_iter: 30, method: anderson, stop: relative, tol: 0.001}
    budget_solvers: [picard]
    budgets: [32, 64, 128, 256]
    cell: {class: deqlab.models.convolution2d:Convolution2dCell, kernel: 3, 
        mask_channel: 0, width: 16}
    compile: false
    damping: 0.5
    depth: 32
    eval_batch_size: 25
    gradient: {advance: true, damping: 0.5, method: phantom, steps: 6, weight: 
        null}
    gram: null
    hypotheses:
      deq_beats_depth_one: {above: 0.0, baseline: shallow, baseline_budget: null,
        below: null, budget: 256, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: deq}
      deq_beats_fixed: {above: 0.0, baseline: fixed, baseline_budget: null, 
          below: null, budget: 256, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: A DEQ with the last 6 steps' gradient beats a fixed depth 
          with the full one, variant: deq}
      deq_beats_fixed_with_cycles: {above: 0.0, baseline: fixed, baseline_budget: 
          null, below: null, budget: null, half_width: null, levels: shifted, 
          metric: null, minus: null, primary: false, probe: native, shift: 
          cycles, statement: null, variant: deq}
      implicit_beats_phantom: {above: 0.0, baseline: deq_settling, 
          baseline_budget: null, below: null, budget: 256, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: null, variant: implicit}
      progressive_helps: {above: 0.0, baseline: fixed, baseline_budget: null, 
          below: null, budget: 256, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: progressive}
      settling_helps: {above: 0.0, baseline: truncated, baseline_budget: null, 
          below: null, budget: 256, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: truncated_settling}
      stopping_is_harmless: {above: -0.05, baseline: truncated_settling, 
          baseline_budget: null, below: 0.05, budget: 256, half_width: 0.05, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: Stopping at convergence is within 5 
          points of a fixed count, variant: deq_settling}
      stopping_is_harmless_with_the_same_weights:
        above: -0.05
        baseline: truncated_settling
        baseline_budget: null
        below: 0.05
        budget: 256
        half_width: null
        levels: shifted
        metric: null
        minus: {baseline: truncated_settling, probe: picard, variant: 
            deq_settling}
        primary: false
        probe: native
        shift: null
        statement: One DEQ scores within 5 points whether it stops at 
          convergence or runs on
        variant: deq_settling
      supervision_helps: {above: 0.0, baseline: fixed, baseline_budget: null, 
          below: null, budget: 256, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: supervised}
      truncated_beats_full:
        above: 0.0
        baseline: fixed
        baseline_budget: null
        below: null
        budget: 256
        half_width: 0.08
        levels: [20.0]
        metric: null
        minus: null
        primary: false
        probe: native
        shift: null
        statement: A gradient through the last 6 steps beats the full one
        variant: truncated
      truncated_beats_one_step:
        above: 0.0
        baseline: one_step
        baseline_budget: null
        below: null
        budget: 256
        half_width: 0.08
        levels: [10.0, 15.0]
        metric: null
        minus: null
        primary: false
        probe: native
        shift: null
        statement: A gradient through the last 6 steps beats one through the 
          last step
        variant: truncated
    metrics: {}
    min_accuracy: 0.5
    paper_claims: false
    pictures:
      iterations: [8, 32, 128, 256]
      levels: [5.0, 15.0]
      variant: deq_settling
    precision: float32
    pretrain: null
    primary: [truncated_beats_full, truncated_beats_one_step, 
        stopping_is_harmless]
    probes: []
    question: What decides whether a model solves larger mazes than it trained 
      on?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 20, train_minutes: 
        60}
    search:
      enabled: true
      grid:
        lr: [0.001, 0.003, 0.01, 0.03]
        penalty: null
        weight_decay: null
      seed: 0
    seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 313,
      314, 315, 316, 317, 318, 319]
    seeds_so_far: null
    shifts:
      cycles:
        levels: [5.0]
        task: {cycles: 0.1}
    snapshots: 0
    solver: {at_cap: last, max_iter: 26, memory: 5, method: picard, mixing: 1.0, 
        ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.01}
    start: initial
    supersedes: []
    task: {carving: depth_first, class: deqlab.tasks.mazes:Mazes, crossroads: 
        0.1, cycles: 0.0, test_size: 100, train_size: 20000, validation_size: 
        500}
    test_levels: [5.0, 10.0, 15.0, 20.0]
    title: Mazes
    train:
      batch_by_level: false
      batch_size: 8
      clip_norm: 1.0
      curriculum: null
      decay_after_warmup: false
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.01
      mixup: null
      optimizer: adamw
      optimizer_options:
        betas: [0.9, 0.99]
      patience: null
      penalty: 0.0
      recipe: null
      schedule: cosine
      segments: 1
      steps: 2500
      test_segments: null
      warmup_steps: 100
      weight_decay: 0.01
    train_levels: [5.0]
    validation_examples: 40
    validations: 5
    variants: [fixed, truncated, one_step, deq, deq_settling, truncated_settling,
      implicit, progressive, supervised, shallow]
  mixup:
    backward: {max_iter: 30, method: anderson, ridge_mode: absolute, stop: step, 
        tol: 4.2e-08}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.dense:DenseCell, width: 90}
    compile: false
    damping: 1.0
    depth: 30
    eval_batch_size: 500
    gradient: null
    gram: null
    hypotheses:
      depth_helps_with_mixup: {above: 0.0, baseline: shallow_mixed, 
          baseline_budget: null, below: null, budget: null, half_width: null, 
          levels: shifted, metric: null, minus: null, primary: false, probe: 
          native, shift: null, statement: null, variant: fixed_mixed}
      deq_beats_depth_30: {above: 0.0, baseline: fixed, baseline_budget: null, 
          below: null, budget: null, half_width: 0.02, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: The DEQ with our solver beats depth 30, variant: deq_scaled}
      deq_beats_depth_one: {above: 0.0, baseline: shallow, baseline_budget: null,
        below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: deq_scaled}
      mixup_helps_depth_more:
        above: 0.0
        baseline: shallow_mixed
        baseline_budget: null
        below: null
        budget: null
        half_width: 0.02
        levels: shifted
        metric: null
        minus: {baseline: shallow, probe: null, variant: fixed}
        primary: false
        probe: native
        shift: null
        statement: Mixup helps depth 30 more than depth 1
        variant: fixed_mixed
    metrics: {}
    min_accuracy: 0.9
    paper_claims: false
    pictures: null
    precision: float32
    pretrain: null
    primary: [deq_beats_depth_30, mixup_helps_depth_more]
    probes: []
    question: Does training on blends of digits remove depth's loss?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 20, train_minutes: 
        60}
    search:
      enabled: false
      grid: {lr: null, penalty: null, weight_decay: null}
      seed: 0
    seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 313,
      314, 315, 316, 317, 318, 319, 320, 321, 322, 323, 324, 325, 326, 327]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {at_cap: null, max_iter: 30, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: absolute, stop: step, tol: 0.001}
    start: initial
    supersedes: []
    task: {class: deqlab.tasks.mnist:Mnist, max_test: null, max_train: null, 
        mean: 0.1307, reference_blur: 0.0, shift: blur, source: data/mnist, std: 
        0.3081, test_share: 0.2, validation_share: 0.1}
    test_levels: [2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5]
    title: Mixup under blur
    train:
      batch_by_level: false
      batch_size: 500
      clip_norm: null
      curriculum: null
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 60
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.001
      mixup: null
      optimizer: adam
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: step
      segments: 1
      steps: null
      test_segments: null
      warmup_steps: 0
      weight_decay: 0.001
    train_levels: [2.0, 2.5, 3.0, 3.5]
    validation_examples: null
    validations: 10
    variants: [deq_scaled, fixed, shallow, fixed_mixed, shallow_mixed]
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
    supersedes: [copy, long_copy]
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
  paper_copy_shared:
    backward: {max_iter: 30, tol: 0.02}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.transformer:TransformerCell, expansion: 2, heads: 
        3, max_positions: 180, positions: learned, slopes: null, 
        target_positions: shared, width: 48, windows: null}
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
        steps: 1000
        test_segments: null
        warmup_steps: 50
        weight_decay: 0.1
    primary: [deq_better_ood/deq]
    probes: []
    question: Does a DEQ copy longer strings better, when it can look each 
      letter up by its position?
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
      514]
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
    title: Copy with shared positions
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
      steps: 1000
      test_segments: null
      warmup_steps: 50
      weight_decay: 0.01
    train_levels: [10.0, 20.0, 30.0, 40.0]
    validation_examples: 100
    validations: 3
    variants: [deq, fixed, stochastic]
  paper_mnist:
    backward: {at_cap: last, max_iter: 30, memory: 5, method: anderson, mixing: 
        1, ridge: 0.0001, ridge_mode: absolute, stop: batch_step, tol: 4.2e-08}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.dense:DenseCell, width: 90}
    compile: false
    damping: 1.0
    depth: 30
    eval_batch_size: 500
    gradient: null
    gram:
      both_definitions: false
      claim_level: 6.0
      definition: triangle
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
    precision: float32
    pretrain: null
    primary: [mean_ends_lower/deq, mean_ends_lower_by_layer/deq]
    probes: [long]
    question: Does a DEQ draw blurred digits towards the states of its training 
      data?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 15, train_minutes: 
        15}
    search:
      enabled: false
      grid: {lr: null, penalty: null, weight_decay: null}
      seed: 0
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513,
      514]
    seeds_so_far: null
    shifts: {}
    snapshots: 0
    solver: {at_cap: last, max_iter: 30, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: absolute, stop: batch_step, tol: 0.001}
    start: initial
    supersedes: [blurry_mnist]
    task: {class: deqlab.tasks.mnist:Mnist, max_test: null, max_train: null, 
        mean: 0.1307, reference_blur: 0.0, shift: blur, source: data/mnist, std: 
        0.3081, test_share: 0.2, validation_share: 0.01667}
    test_levels: [2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5]
    title: Blurry MNIST as printed
    train:
      batch_by_level: false
      batch_size: 500
      clip_norm: null
      curriculum: null
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 55
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.001
      mixup: null
      optimizer: adam
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: step
      segments: 1
      steps: null
      test_segments: null
      warmup_steps: 0
      weight_decay: 0.001
    train_levels: [2.0, 2.5, 3.0, 3.5]
    validation_examples: null
    validations: 10
    variants: [deq, deq_per_sample, fixed, stochastic]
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
  prefix_sums:
    backward: {max_iter: 20, method: picard, stop: relative, tol: 0.01}
    budget_solvers: [picard, anderson]
    budgets: [8, 16, 32, 64, 128, 256, 512]
    cell: {class: deqlab.models.convolution1d:Convolution1dCell, kernel: 3, 
        width: 24}
    compile: false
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
    precision: float32
    pretrain:
      depth: 10
      train:
        batch_by_level: false
        batch_size: 32
        clip_norm: 1.0
        curriculum: null
        decay_after_warmup: false
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        flops: null
        jacobian_penalty: 0.0
        keep: last
        lr: 0.01
        mixup: null
        optimizer: adamw
        optimizer_options: {}
        patience: null
        penalty: 0.0
        recipe: null
        schedule: cosine
        segments: 1
        steps: 400
        test_segments: null
        warmup_steps: 25
        weight_decay: 0.001
    primary: [deq_better_at_equal_budget/deq]
    probes: []
    question: Does a DEQ gain anything but more iterations on longer strings?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 10, train_minutes: 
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
    solver: {at_cap: best, max_iter: 24, memory: 5, method: picard, mixing: 1.0, 
        ridge: 0.0001, ridge_mode: scaled, stop: relative, tol: 0.001}
    start: initial
    supersedes: []
    task: {class: deqlab.tasks.prefix_sums:PrefixSums, test_size: 100, 
        train_size: 4000, validation_size: 100}
    test_levels: [8.0, 16.0, 64.0, 256.0]
    title: Prefix Sums
    train:
      batch_by_level: false
      batch_size: 32
      clip_norm: 1.0
      curriculum: null
      decay_after_warmup: false
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.0005
      mixup: null
      optimizer: adamw
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: cosine
      segments: 1
      steps: 400
      test_segments: null
      warmup_steps: 25
      weight_decay: 0.001
    train_levels: [2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
    validation_examples: null
    validations: 10
    variants: [deq, phantom, jfb, fixed, stochastic, shallow]
  rewrite:
    backward: {max_iter: 12, method: anderson, ridge_mode: scaled, stop: 
        relative, tol: 0.02}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.transformer:TransformerCell, expansion: 2, heads: 
        4, max_positions: 32, positions: learned, slopes: null, target_positions: 
        following, width: 48, windows: null}
    compile: false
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
    precision: float32
    pretrain:
      depth: 4
      train:
        batch_by_level: false
        batch_size: 32
        clip_norm: 1.0
        curriculum: null
        decay_after_warmup: false
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        flops: null
        jacobian_penalty: 0.0
        keep: last
        lr: 0.006
        mixup: null
        optimizer: adamw
        optimizer_options: {}
        patience: null
        penalty: 0.2
        recipe: null
        schedule: cosine
        segments: 1
        steps: 3000
        test_segments: null
        warmup_steps: 200
        weight_decay: 0.1
    primary: [deq_better_ood/deq]
    probes: [long, relative_stop, swapped]
    question: null
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 20, train_minutes: 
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
    solver: {at_cap: null, max_iter: 32, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: scaled, stop: residual, tol: 0.03}
    start: initial
    supersedes: []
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
      decay_after_warmup: false
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: null
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.004
      mixup: null
      optimizer: adamw
      optimizer_options: {}
      patience: null
      penalty: 0.2
      recipe: null
      schedule: cosine
      segments: 1
      steps: 3000
      test_segments: null
      warmup_steps: 100
      weight_decay: 0.1
    train_levels: [1.0, 2.0]
    validation_examples: null
    validations: 10
    variants: [deq, fixed, shallow]
  short_mnist:
    backward: {max_iter: 30, method: anderson, ridge_mode: scaled, stop: 
        relative, tol: 0.001}
    budget_solvers: [picard, anderson]
    budgets: []
    cell: {class: deqlab.models.dense:DenseCell, width: 90}
    compile: false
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
      test_examples: 1000
      train_examples: 10000
    hypotheses:
      depth_one_beats_linear: {above: 0.0, baseline: linear, baseline_budget: 
          null, below: null, budget: null, half_width: null, levels: shifted, 
          metric: null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: shallow}
      deq_beats_cnn: {above: 0.0, baseline: small_cnn, baseline_budget: null, 
          below: null, budget: null, half_width: null, levels: shifted, metric: 
          null, minus: null, primary: false, probe: native, shift: null, 
          statement: null, variant: deq}
      deq_beats_mlp: {above: 0.0, baseline: mlp, baseline_budget: null, below: 
          null, budget: null, half_width: null, levels: shifted, metric: null, 
          minus: null, primary: false, probe: native, shift: null, statement: 
          null, variant: deq}
    metrics: {}
    min_accuracy: 0.8
    paper_claims: true
    pictures: null
    precision: float32
    pretrain: null
    primary: []
    probes: []
    question: When does depth start to hurt, and how do ordinary networks do?
    resources: {gpus: auto, memory_mb: 4000, other_minutes: 20, train_minutes: 
        60}
    search:
      enabled: false
      grid: {lr: null, penalty: null, weight_decay: null}
      seed: 0
    seeds: [300, 301, 302, 303, 304, 305, 306, 307, 308, 309, 310, 311, 312, 313,
      314]
    seeds_so_far: null
    shifts: {}
    snapshots: 12
    solver: {at_cap: null, max_iter: 200, memory: 5, method: anderson, mixing: 
        1.0, ridge: 0.0001, ridge_mode: scaled, stop: residual, tol: 0.001}
    start: initial
    supersedes: []
    task: {class: deqlab.tasks.mnist:Mnist, max_test: 2000, max_train: null, 
        mean: 0.1307, reference_blur: 0.0, shift: blur, source: data/mnist, std: 
        0.3081, test_share: 0.2, validation_share: 0.1}
    test_levels: [2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5]
    title: Short training
    train:
      batch_by_level: false
      batch_size: 500
      clip_norm: null
      curriculum: null
      decay_after_warmup: true
      decay_every_epochs: 50
      decay_factor: 0.1
      ema: null
      epochs: 12
      extra_loss: null
      flops: null
      jacobian_penalty: 0.0
      keep: last
      lr: 0.001
      mixup: null
      optimizer: adam
      optimizer_options: {}
      patience: null
      penalty: 0.0
      recipe: null
      schedule: step
      segments: 1
      steps: null
      test_segments: null
      warmup_steps: 0
      weight_decay: 0.001
    train_levels: [2.0, 2.5, 3.0, 3.5]
    validation_examples: null
    validations: 10
    variants: [deq, fixed, shallow, linear, mlp, small_cnn]
figures: []
format_version: 2
lodopab: {source: download}
mnist: {source: download}
name: study
publish_inputs: false
results_dir: results
rules: []
run: [blurry_mnist, depth_ladder, copy, rewrite, prefix_sums, mixup, short_mnist,
  deblurring, long_copy, mazes, paper_mnist, paper_copy, paper_copy_shared, 
    paper_rewrite, deblurring_again, equal_compute, equal_compute_kruskal, 
    bounds]
variants:
  admm10:
    backward: {}
    cell: {}
    damping: null
    depth: 10
    gradient: null
    label: 10 solver steps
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
  blurred:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: no deblurring
    model: {class: deqlab.models.deblurring:Blurred}
    options: {}
    policy: plain
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  blurred_all:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: training on all blurs
    model: {class: deqlab.models.deblurring:Blurred}
    options: {}
    policy: plain
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: [2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 5.5]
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
    pretrain: null
    solver: {}
    start: null
    swept_from: null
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
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  depth4:
    backward: {}
    cell: {}
    damping: null
    depth: 4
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
    label: Wiener DEQ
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
  deq_paper:
    backward: {max_iter: 12, method: anderson, tol: 0.02}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: DEQ trained as by Liang et al.
    model: null
    options: {}
    policy: equilibrium
    pretrain:
      depth: 6
      train:
        batch_by_level: true
        batch_size: 16
        clip_norm: 1.0
        curriculum: null
        decay_after_warmup: false
        decay_every_epochs: 50
        decay_factor: 0.1
        ema: null
        epochs: null
        extra_loss: null
        flops: null
        jacobian_penalty: 0.0
        keep: last
        lr: 0.005
        mixup: null
        optimizer: adamw
        optimizer_options:
          betas: [0.9, 0.99]
        patience: null
        penalty: 0.2
        recipe: null
        schedule: cosine
        segments: 1
        steps: 2000
        test_segments: null
        warmup_steps: 150
        weight_decay: 0.01
    solver: {at_cap: best, max_iter: 24, method: anderson}
    start: null
    swept_from: null
    train: {penalty: 0.2, steps: 2000}
    train_levels: null
    weights: null
  deq_per_sample:
    backward: {stop: step}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: DEQ that stops per sample
    model: null
    options: {}
    policy: equilibrium
    pretrain: null
    solver: {stop: step}
    start: null
    swept_from: null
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
    pretrain: null
    solver: {ridge_mode: scaled}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  deq_settling:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: settling DEQ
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
  fixed_mixed:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: depth 30 with mixup
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {mixup: 1.0}
    train_levels: null
    weights: null
  implicit:
    backward: {max_iter: 25, method: anderson, tol: 0.01}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: implicit gradient
    model: null
    options: {}
    policy: equilibrium
    pretrain: null
    solver: {max_iter: 32}
    start: null
    swept_from: null
    train: {jacobian_penalty: 0.03}
    train_levels: null
    weights: null
  jfb:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {advance: false, damping: null, method: jacobian_free, steps: null,
      weight: null}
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
    pretrain: null
    solver: {}
    start: null
    swept_from: null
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
  one_step:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {advance: null, damping: null, method: truncated, steps: 1, weight: 
        null}
    label: last step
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
  phantom:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {advance: false, damping: 0.5, method: phantom, steps: 5, weight: 
        null}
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
  progressive:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {advance: null, damping: null, method: progressive, steps: null, 
        weight: 0.5}
    label: progressive loss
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
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  shallow_mixed:
    backward: {}
    cell: {}
    damping: null
    depth: 1
    gradient: null
    label: depth 1 with mixup
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {mixup: 1.0}
    train_levels: null
    weights: null
  small_cnn:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: CNN
    model: {class: deqlab.models.baselines:CNN, width: 8}
    options: {}
    policy: plain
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
  supervised:
    backward: {}
    cell: {}
    damping: null
    depth: 16
    gradient: null
    label: deep supervision
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {segments: 2, steps: 5000, test_segments: 1, warmup_steps: 200}
    train_levels: null
    weights: null
  truncated:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {advance: null, damping: null, method: truncated, steps: 6, weight: 
        null}
    label: last 6 steps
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
  truncated_settling:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: {advance: null, damping: null, method: truncated, steps: 6, weight: 
        null}
    label: settling fixed depth
    model: null
    options: {}
    policy: fixed
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {jacobian_penalty: 0.03}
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
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
  wiener:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: untuned ridge filter
    model: {class: deqlab.models.deblurring:Wiener}
    options: {}
    policy: plain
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
  wiener_sharp:
    backward: {}
    cell: {}
    damping: null
    depth: null
    gradient: null
    label: sharper ridge filter
    model: {class: deqlab.models.deblurring:Wiener, ridge: 1e-05}
    options: {}
    policy: plain
    pretrain: null
    solver: {}
    start: null
    swept_from: null
    train: {}
    train_levels: null
    weights: null
