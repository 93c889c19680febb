"""The base of the built-in captioners, whose decoder is an LSTM over the words so far."""

from abc import abstractmethod
from collections.abc import Callable

from torch import Tensor

from avcap.kernels.lstm import LSTM, State
from avcap.kernels.packing import WordPacking
from avcap.models.captioner import Captioner, Sources

Flatten = Callable[[Tensor], Tensor]  # (clips, queries, width) -> (words, width), without the queries that are padding


class LstmCaptioner(Captioner):
    def add_decoder(self) -> None:
        self.lstm = LSTM(self.settings.embedding, self.settings.cells)

    @abstractmethod
    def attend(self, s: Tensor, sources: Sources, flatten: Flatten) -> Tensor:
        """The output layer's input g, (words, cells), for the LSTM's outputs s, (clips, queries, cells)."""

    def decode(self, y: Tensor, clips: Tensor, packing: WordPacking, sources: Sources, state: State) -> Tensor:
        # Attention does not feed back into the LSTM, so the LSTM can run over whole captions first.
        state = state[0].index_select(1, clips), state[1].index_select(1, clips)
        s = self.lstm.run_padded(self.drop(self.embed(y)), packing.lengths, state)
        return self.attend(packing.pack(s), sources, packing.unpack)

    def step(self, y: Tensor, parents: Tensor, sources: Sources, state: State) -> tuple[Tensor, State]:
        state = self.lstm.beam_step(self.embed.weight, y[:, :, -1].flatten(), state, parents)
        return self.attend(state[0].reshape(*y.shape[:2], -1), sources, lambda x: x.flatten(0, 1)), state
