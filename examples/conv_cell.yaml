# Your own cell: make run ARGS="--configfile examples/conv_cell.yaml"
name: conv
run: [conv_mnist]

experiments:
  conv_mnist:
    like: blurry_mnist # start from that experiment's settings
    title: Convolutional cell
    cell: {class: "examples.conv_cell:ConvCell", channels: 8}
    seeds: [0, 1, 2]
    depth: auto
    solver: {tol: 1.0e-2}
    train: {epochs: 6, batch_size: 50, lr: 5.0e-3, schedule: cosine}
