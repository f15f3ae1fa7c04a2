"""The classifier of `classifiers`, written again in PyTorch and saved in each way that users save one."""

import runpy
import warnings

from classifiers import classifier

from planner.training.models.foreign.torch_import import torch

NETWORK = """
import torch

class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.convolution, self.dense = torch.nn.Conv2d(1, 8, 3, 2), torch.nn.Linear(288, 10)

    def forward(self, x):
        return self.dense(self.convolution(x).relu().view(-1, 288))

def load():
    model = Network()
    model.load_state_dict(torch.load("weights.pt"))
    return model
"""


def ported(folder, scale=1.0, offset=0.0):
    """Also writes network.py and weights.pt."""
    (folder / "network.py").write_text(NETWORK)
    module = runpy.run_path(str(folder / "network.py"), run_name="network")["Network"]().eval()
    kernel, bias, matrix, shift = map(torch.tensor, classifier(10, scale, offset).get_weights())
    values = kernel.permute(3, 2, 0, 1), bias, matrix.reshape(6, 6, 8, 10).permute(3, 2, 0, 1).flatten(1), shift
    module.load_state_dict(dict(zip(module.state_dict(), values, strict=True)))
    torch.save(module.state_dict(), folder / "weights.pt")
    return module


def saved(module, path, shape=(1, 1, 14, 14), **options):
    """With a fixed batch size, as the exporters have it unless they are told otherwise."""
    example = (torch.rand(shape),)
    with warnings.catch_warnings(action="ignore"):
        if path.suffix == ".pt2":
            torch.export.save(torch.export.export(module, example), path)
        elif path.suffix == ".onnx":
            torch.onnx.export(module, example, path, **{"dynamo": False} | options)
        else:
            torch.jit._trace.trace(module, example).save(path)
    return path
