"""The independent answer to a solve: autograd through many layers."""


def unrolled(f, z, inputs=(), depth=150, per_sample=None):
    for _ in range(depth):
        z = f(z, *inputs)
    return z
