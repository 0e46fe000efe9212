"""The one torch definition of every model.

Tensors are channels-last, [batch, frames, width], and every learned product is an `nn.Linear`, so that one
quantizer covers them all. Every temporal layer is `forward(x, state) -> (y, state)` over any whole number of
hops: training, offline scoring and the one-hop export run the same code.
"""
