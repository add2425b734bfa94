# Four kinds of model at two widths, with equal training FLOPs. In a notebook: deqlab.run("examples/sudoku.yaml")
name: sudoku
run: [sudoku]

variants:
  looped: {policy: fixed, depth: 2, train: {segments: 4, ema: 0.99}, sweep: {cell.width: [16, 32]}}
  equilibrium: {policy: equilibrium, sweep: {cell.width: [16, 32]}}
  unrolled: {policy: fixed, depth: 8, sweep: {cell.width: [16, 32]}}
  flat: {model: {class: "deqlab.models.baselines:MLP"}, train: {lr: 0.01}, sweep: {model.width: [128, 256]}}

experiments:
  sudoku:
    title: 4 × 4 Sudoku
    task: {class: "examples.sudoku:Sudoku"}
    cell: {class: "examples.sudoku:Messages"}
    variants: [looped, equilibrium, unrolled, flat]
    train_levels: [4, 6, 8]
    test_levels: [4, 6, 8, 10, 11]
    train: {flops: 1.5e10, lr: 0.03, batch_size: 64, schedule: cosine, clip_norm: 1} # rates by validation
    solver: {tol: 1.0e-2, max_iter: 12, stop: relative}
    validations: 2
    budgets: [1, 2, 4, 8, 16]
    budget_solvers: []
    hypotheses:
      the_recipe_helps: {variant: looped-16, baseline: unrolled-16, above: 0}
      equilibrium_helps: {variant: equilibrium-16, baseline: unrolled-16, above: 0}
      looping_beats_an_mlp: {variant: looped-16, baseline: flat-128, above: 0}
