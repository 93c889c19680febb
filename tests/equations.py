"""The paper's equations for one clip and one caption, a step at a time: no batch, no mask and no shortcut."""

import torch

from avcap.models.vocabulary import EOS, RESERVED, SOS


def lstm_step(lstm, x, h, c):
    i, f, g, o = (lstm.weight_ih_l0 @ x + lstm.bias_ih_l0 + lstm.weight_hh_l0 @ h + lstm.bias_hh_l0).chunk(4)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


def lstm_states(lstm, inputs):
    h = c = torch.zeros(lstm.hidden_size)
    states = []
    for x in inputs:
        h, c = lstm_step(lstm, x, h, c)
        states.append(h)
    return states


def encode(modality, features):
    mean, scale = modality.preparation.mean, modality.preparation.scale
    h = [torch.zeros_like(mean)] if features is None else [(torch.from_numpy(x) - mean) * scale for x in features]
    if modality.layer != "none":
        h = [modality.project(x).tanh() for x in h]
    if modality.layer != "blstm":
        return h, h[-1]
    ahead, back = lstm_states(modality.ahead, h), lstm_states(modality.back, h[::-1])[::-1]
    return [torch.cat(pair) for pair in zip(ahead, back, strict=True)], torch.cat([ahead[-1], back[0]])


def word_distribution(model, s, h):
    K = range(len(h))
    e = [torch.cat([model.w_A[k]((model.W_A[k](s) + model.V_A[k](x)).tanh()) for x in h[k]]) for k in K]
    c = [sum(alpha * x for alpha, x in zip(e[k].softmax(0), h[k], strict=True)) for k in K]
    beta = torch.ones(len(h))
    if model.settings.fusion == "attention" and len(h) > 1:
        beta = torch.cat([model.w_B((model.W_B(s) + model.V_B[k](c[k])).tanh()) for k in K]).softmax(0)
    g = model.W_s(s) + sum(beta[k] * model.W_c[k](c[k]) for k in K)
    return model.output(g.tanh() if model.settings.hidden_layer else g).log_softmax(0), beta


@torch.no_grad()
def predictions(model, clip, words):
    """After <sos> and after each word: the next word's log probabilities, and beta."""
    h, finals = zip(*map(encode, model.modalities, clip), strict=True)
    s = model.W_0(torch.cat(finals)).tanh()
    cell, results = torch.zeros_like(s), []
    for previous in [SOS, *words]:
        s, cell = lstm_step(model.lstm, model.embed.weight[previous], s, cell)
        results.append(word_distribution(model, s, h))
    return results


def steps(model, clip, words):
    """For each word and then <eos>: its log probability, and beta."""
    pairs = zip(predictions(model, clip, words), [*words, EOS], strict=True)
    return [(distribution[word].item(), beta) for (distribution, beta), word in pairs]


def log_probability(model, clip, words):
    return sum(logprob for logprob, _ in steps(model, clip, words))


def plain_beam_search(model, clip, width, max_words):
    """Every caption that the beam held, ended there, as (log probability, words), best first."""
    beam, finished = [(0.0, [])], []
    for _ in range(max_words + 1):
        longer = []
        for score, words in beam:
            logprobs = predictions(model, clip, words)[-1][0].tolist()
            finished += [(score + logprobs[EOS], words)] if words else []
            longer += [(score + logprobs[word], [*words, word]) for word in range(RESERVED, len(logprobs))]
        beam = sorted(longer, reverse=True)[:width]
    return sorted(finished, reverse=True)
