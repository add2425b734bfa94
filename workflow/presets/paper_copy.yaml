# The Copy experiment of Liang et al., with its lengths, its 180 learned positions at random offsets, and its two
# phases. The paper does not say where the target's positions lie, so there is one experiment for each of two readings.
#
# The settings were chosen at seeds 0 to 2, on validation strings of 10 to 40 letters. They depart from the paper so:
# - Muon, a curriculum over the lengths and strong weight decay make a small cell learn independent offsets in time.
#   After 5,000 updates of pretraining one seed in two had not, and after 9,000 its DEQ got 96% or more at each length.
# - Every model's steps are damped. Undamped, the six-layer stack worked at that depth alone, and no DEQ trained from it.
# - The tolerances are loose, and relative, so that length alone adds no iterations. Tighter ones gained no accuracy.
#
# Longer validation strings were scored too, for the spread over seeds and to see the ceiling:
# - With independent offsets, four pairs from three seeds, at other lengths of training than these, gave the effect a
#   standard deviation of 12 points. So 20 seeds may give ±5.5, and the planned ±4 could take 36.
# - One DEQ scored 44 and 72% there at two rates that differed by a point in distribution. The interval does not cover
#   the search's choice of rates, so read the table `search` beside it.
# - With shared positions the models got over 90%, which leaves a DEQ little room to lead.
#
# With 2% of the paper's weights and under 3% of its updates, this cannot show what its own models do.
name: paper_copy
run: [paper_copy, paper_copy_shared]

experiments:
  paper_copy:
    title: Copy with independent offsets
    question: Does a DEQ copy longer strings better, when it must find its place from the letters?
    supersedes: [copy]
    task:
      {class: "deqlab.tasks.copy:SequenceCopy", train_size: 40000, validation_size: 500, test_size: 300, greedy_size: 5,
       lookup: 3}
    cell:
      {class: "deqlab.models.transformer:TransformerCell", width: 48, heads: 3, expansion: 2, positions: learned,
       max_positions: 180, target_positions: independent}
    variants: [deq, fixed, stochastic]
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509,
            510, 511, 512, 513, 514, 515, 516, 517, 518, 519]
    train_levels: [10, 20, 30, 40]
    test_levels: [10, 20, 30, 40, 50, 60, 70, 80]
    shifts: {between: {levels: [15, 25, 35]}} # a model that has learnt only the training lengths fails here
    depth: auto
    damping: 0.5
    solver: {method: anderson, stop: relative, tol: 0.02, max_iter: 40, ridge_mode: scaled}
    backward: {tol: 0.02, max_iter: 30}
    pretrain:
      depth: 6
      train:
        <<: &train
          {optimizer: "torch.optim:Muon", batch_size: 16, batch_by_level: true, schedule: cosine, warmup_steps: 50,
           clip_norm: 1, penalty: 0.2}
        steps: 9000
        lr: 0.015
        weight_decay: 0.1
        curriculum: 0.25
    train: {<<: *train, steps: 1500, lr: 3.0e-3, weight_decay: 0.01}
    search: {enabled: true, seed: 0, grid: {lr: [3.0e-4, 1.0e-3, 3.0e-3, 1.0e-2]}}
    validations: 3
    validation_examples: 100
    eval_batch_size: 25
    probes: []
    gram: null
    min_accuracy: 0.9
    primary: [deq_better_ood/deq]
    resources: {train_minutes: 15, other_minutes: 15}

  paper_copy_shared:
    like: paper_copy
    title: Copy with shared positions
    question: Does a DEQ copy longer strings better, when it can look each letter up by its position?
    supersedes: [copy]
    cell: {target_positions: shared}
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513, 514]
    pretrain: {train: {steps: 1000}} # a lookup is learnt within a few hundred
    train: {steps: 1000}
