# Why depth hurts under blur: the published study's cell at four depths, each with and without mixup.
name: mixup
run: [mixup]
mnist: {source: download}

variants:
  depth10: {policy: fixed, depth: 10}
  shallow_mixed: {policy: fixed, depth: 1, label: depth 1 with mixup, train: {mixup: 1.0}}
  depth10_mixed: {policy: fixed, depth: 10, label: depth 10 with mixup, train: {mixup: 1.0}}
  fixed_mixed: {policy: fixed, label: depth 30 with mixup, train: {mixup: 1.0}}
  deq_mixed: {policy: equilibrium, label: DEQ with mixup, train: {mixup: 1.0}}

experiments:
  mixup:
    like: blurry_mnist
    title: Mixup under blur
    question: Does training on blends of digits remove depth's loss?
    variants: [shallow, depth10, fixed, deq, shallow_mixed, depth10_mixed, fixed_mixed, deq_mixed]
    seeds: [100, 101, 102]
    train: {lr: 1.0e-3, batch_size: 500, epochs: 12, schedule: constant}
    probes: []
    gram: null
    paper_claims: false
    hypotheses:
      deq_beats_depth_30: {variant: deq, baseline: fixed, above: 0, statement: Without mixup the DEQ beats depth 30 under blur}
      depth_helps_with_mixup: {variant: depth10_mixed, baseline: shallow_mixed, above: 0, statement: With mixup depth 10 beats depth 1 under blur}
      mixup_helps_depth_more:
        variant: depth10_mixed
        baseline: shallow_mixed
        minus: {variant: depth10, baseline: shallow}
        above: 0
        statement: Mixup helps depth 10 more than depth 1 under blur
