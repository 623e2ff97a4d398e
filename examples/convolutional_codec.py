"""Shows a convolutional codec whose decoder must reproduce the encoder's probabilities, bit for bit.

The encoder turns each image into symbols and a little side information. From the side information, a network predicts
each symbol's probabilities, by which an entropy coder packs the symbols. The decoder runs the same network to unpack
them, and one probability that differs garbles the rest of the message. Here the encoder works on a batch, on a GPU if
there is one, and the decoder on one image at a time, on the CPU. The weights are untrained, so it compresses little.

Stock torch may decode some symbols wrongly, depending on the machine. With sdgemm none is wrong, and the digest is the
same everywhere. It needs `pip install torch`.
"""

import hashlib
from bisect import bisect_right

import numpy as np
import torch
from torch import nn

import sdgemm.torch

LEVELS, TOTAL = 16, 1 << 24  # A symbol has this many values, whose integer frequencies add up to at most TOTAL.
random = np.random.RandomState(0)


def noise(*shape):
    """Return numbers from -1 to 1 that are made from integers, and so are the same on every machine."""
    return torch.from_numpy(np.float32(random.randint(-1000, 1001, shape) / 1000))


analysis = nn.Sequential(nn.Conv2d(3, 32, 5, 2, 2), nn.GELU(), nn.Conv2d(32, 4, 5, 2, 2), nn.Sigmoid())
summary = nn.Conv2d(4, 8, 3, 2, 1)
prediction = nn.Sequential(nn.ConvTranspose2d(8, 32, 4, 2, 1), nn.GELU(), nn.Conv2d(32, 4 * LEVELS, 3, padding="same"))
networks = nn.ModuleList([analysis, summary, prediction]).requires_grad_(False)
for weight in networks.parameters():
    weight.copy_(noise(*weight.shape) / 8)
images = noise(4, 3, 32, 32)


def boundaries(side):
    """Return, for each symbol of each image, the cumulative frequencies of its values."""
    probabilities = prediction(side).unflatten(1, (-1, LEVELS)).movedim(2, -1).softmax(-1).flatten(1, -2)
    # Leave room for the 1 that is added to each frequency, and for probabilities whose sum rounds above 1.
    frequencies = (probabilities * (TOTAL - 2 * LEVELS)).long() + 1
    return nn.functional.pad(frequencies.cumsum(-1), (1, 0)).tolist()


def pack(symbols, tables):
    """Return the symbols as one integer, by asymmetric numeral systems (rANS)."""
    message = TOTAL
    for symbol, table in zip(symbols[::-1], tables[::-1], strict=True):
        quotient, remainder = divmod(message, table[symbol + 1] - table[symbol])
        message = quotient * TOTAL + table[symbol] + remainder
    return message


def unpack(message, tables):
    """Yield the symbols that `pack` put into a message, provided that the tables are the same."""
    for table in tables:
        quotient, slot = divmod(message, TOTAL)
        symbol = bisect_right(table, slot, hi=LEVELS) - 1
        message = quotient * (table[symbol + 1] - table[symbol]) + slot - table[symbol]
        yield symbol


def report(name):
    """Encode and decode the images, and print a digest of the messages and how many symbols came back wrong."""
    place = "cuda" if torch.cuda.is_available() else "cpu"
    networks.to(place)
    latents = (analysis(images.to(place)) * (LEVELS - 1)).round()
    sides, symbols = summary(latents).round(), latents.long().flatten(1).tolist()
    messages = list(map(pack, symbols, boundaries(sides)))

    networks.cpu()
    decoded = [list(unpack(x, boundaries(side[None])[0])) for x, side in zip(messages, sides.cpu(), strict=True)]
    digest = hashlib.sha256("".join(map(hex, messages)).encode()).hexdigest()[:16]
    wrong = np.count_nonzero(np.array(decoded) != symbols)
    print(f"{name:8} messages {digest} of {np.size(symbols)} symbols, wrong {wrong}")


report("torch")
with sdgemm.torch.reproducible():
    report("sdgemm")
