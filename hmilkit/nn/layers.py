"""The built-in layers."""

from torch import Tensor, nn

from hmilkit.nn.contract import Layer


class PlainLayer(Layer):
    """Nothing beyond the linear map and ReLU that a named path gets: the textbook node."""

    name = "plain"

    def forward(self, x: Tensor) -> Tensor:
        return x


class DenseLayer(Layer):
    """A second linear map and ReLU."""

    name = "dense"

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.linear = nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear(x).relu()


class ResidualLayer(Layer):
    """`x` plus a two-layer network of the normalised `x`."""

    name = "residual"

    def __init__(self, width: int) -> None:
        super().__init__(width)
        self.branch = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


LAYERS = (PlainLayer, DenseLayer, ResidualLayer)
