# The Symbolic Rewrite experiment of Liang et al. at a small width: its 40 symbols, patterns of 3 to 5, 1 to 4 rules in
# training and up to 8 in testing, and its two phases.
#
# Pilots at seeds 0 to 2 chose the windows, the first phase's rate, the numbers of updates and the tolerances, on
# validation strings with 1 to 4 rules. Looser tolerances let the DEQ drift until its solves failed. One DEQ was scored
# on validation strings with 5 to 8 rules, to see that they are off the floor: it got 12 down to 3%.
# At one rule the pilots' DEQs got 85 and 89% of the strings right, and their fixed depths 92 and 94%.
#
# Departures, which let a model learn in minutes:
# - Strings have 6 symbols, and a rule names its variables from the left. The paper gives no length.
# - The width is 64, for 384, and attention windows replace learned positions.
# - Muon trains the block's matrices, and the first phase adds the levels one by one.
# - The phases have 10,000 updates at depth 6 and then 1,300, for 20,000 at depth 2 and then 200,000.
#
# So the variants share most of their training, and none masters the training levels: the pilots got about a fifth of
# the strings right at 4 rules. A gap under shift may only reflect that fit, so read it beside the gap in distribution.
# This cannot show what happens once both models are near perfect there, or after long training at the fixed point.
name: paper_rewrite
run: [paper_rewrite]

variants:
  pretrained_stack: # the control: the first phase's model, since one update at this rate changes nothing
    {policy: fixed, depth: 6, label: pretrained stack, train: {steps: 1, warmup_steps: 0, lr: 1.0e-9}}

experiments:
  paper_rewrite:
    title: Symbolic Rewrite with 40 symbols
    question: Does a DEQ beat a fixed depth on more rules than both trained on?
    supersedes: [rewrite]
    task:
      {class: "deqlab.tasks.rewrite:SymbolicRewrite", letters: 26, operators: 14, variables: 6, min_pattern: 3, max_pattern: 5,
       length: 6, ordered_variables: true, train_size: 60000, validation_size: 400, test_size: 500, greedy_size: 10}
    cell:
      {class: "deqlab.models.transformer:TransformerCell", width: 64, heads: 8, expansion: 2, positions: windows,
       windows: [2, 2, 3, 4, 6, 7]}
    variants: [deq, fixed, stochastic, pretrained_stack]
    seeds: [500, 501, 502, 503, 504, 505, 506, 507, 508, 509, 510, 511, 512, 513, 514]
    train_levels: [1, 2, 3, 4]
    test_levels: [1, 2, 3, 4, 5, 6, 7, 8]
    depth: auto
    # An absolute tolerance would tighten as rules are added, and that alone would make the iterations grow.
    solver: {method: anderson, ridge_mode: scaled, stop: relative, tol: 0.02, max_iter: 32}
    backward: {tol: 0.05, max_iter: 24}
    train: &train # `match_rms_adamw` scales Muon's steps so that it and AdamW can share one learning rate
      {optimizer: "torch.optim:Muon", optimizer_options: {adjust_lr_fn: match_rms_adamw}, lr: 3.0e-3, weight_decay: 0.05,
       penalty: 0.2, clip_norm: 1, batch_size: 48, batch_by_level: true, steps: 1300, schedule: cosine, warmup_steps: 30}
    pretrain:
      depth: 6
      train: {<<: *train, lr: 7.0e-3, steps: 10000, warmup_steps: 50, curriculum: 0.6}
    search: {enabled: true, seed: 0, grid: {lr: [5.0e-4, 1.2e-3, 3.0e-3, 7.5e-3]}}
    validations: 4
    validation_examples: 100
    eval_batch_size: 50
    probes: []
    gram: null
    min_accuracy: 0.3 # over 1 to 4 rules
    primary: [deq_better_ood/deq]
    hypotheses: # few whole strings are right at 5 to 8 rules, and tokens leave more room
      deq_better_by_token:
        {variant: deq, baseline: fixed, metric: token_accuracy, above: 0,
         statement: At 5 to 8 rules the DEQ gets more tokens right than the fixed depth}
      deq_better_by_token_in_distribution:
        {variant: deq, baseline: fixed, metric: token_accuracy, levels: training, above: 0,
         statement: At 1 to 4 rules the DEQ gets more tokens right than the fixed depth}
      deq_beats_pretrained_stack:
        {variant: deq, baseline: pretrained_stack, above: 0,
         statement: At 5 to 8 rules the DEQ beats the stack that it started from}
    resources: {train_minutes: 15, other_minutes: 15}
