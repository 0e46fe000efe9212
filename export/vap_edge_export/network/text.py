"""The text model: from a turn's last words, how much likelier it is that a pause ends it."""

from torch import Tensor, nn


class TextNetwork(nn.Module):
    def __init__(self, vocabulary_size: int, embedding: int = 64, width: int = 192) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, embedding)
        nn.init.normal_(self.embedding.weight, std=0.3)
        self.dropout = nn.Dropout(0.2)
        self.memory = nn.GRU(embedding, width)
        self.head = nn.Linear(width, 1)

    def read(self, tokens: Tensor) -> Tensor:
        """[length, batch] of indices -> [length, batch, width]."""
        return self.dropout(self.memory(self.dropout(self.embedding(tokens)))[0])

    def forward(self, tokens: Tensor) -> Tensor:
        """[length] -> [1] of log odds."""
        return self.head(self.read(tokens[:, None])[-1, 0])
