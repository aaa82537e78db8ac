"""Stand-ins for an LBM's parts."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from atlas_core.msgs.command_columns import FRAME
from atlas_core.msgs.task_command import command_columns, robot_type
from atlas_policy.lbm.contract import HORIZON, Chunk, Embodiment
from atlas_policy.lbm.prompts import PromptMatcher

WORDS = ["?", "raise", "lower", "the", "hand", "lift"]


def text_encoder(folder):
    """A folder like a hub's model, in which each word has a random vector."""
    from tokenizers import Tokenizer, models, pre_tokenizers

    (folder / "onnx").mkdir(parents=True)
    tokenizer = Tokenizer(models.WordLevel({word: i for i, word in enumerate(WORDS)}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.random.default_rng(0).standard_normal((len(WORDS), 16), np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["states"])],
        "encoder",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])],
        [helper.make_tensor_value_info("states", TensorProto.FLOAT, [1, "tokens", 16])],
        [numpy_helper.from_array(table, "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, folder / "onnx/model.onnx")
    return folder


def embodiment(robot, *, walking=False, cameras=("left",)):
    names = command_columns(robot, walking=walking).names
    return Embodiment(
        robot_type=robot_type(robot), cameras=cameras, state=(*names, *FRAME), action=names
    )


class Raiser:
    """Raises the left hand by 2 mm a step, or lowers it, and is finished at `top`."""

    image_size, latency, STEP = (16, 16), 0.1, 0.002
    verdicts, longest = (None,), np.inf  # one for each chunk, and the last from then on

    def __init__(self, robot, top=np.inf):
        self.embodiment, self.top, self.queries = embodiment(robot), top, []
        self.prompts, self.other_embodiments = PromptMatcher(), {}

    def chunk(self, query):
        self.queries.append(query)
        steps = np.arange(1, HORIZON + 1 - len(query.prefix))
        commands = np.tile(query.prefix[-1], (len(steps), 1))
        commands[:, 2] += self.STEP * steps * (-1 if "lower" in query.prompt else 1)
        commands = np.concatenate([query.prefix, commands])
        verdict = self.verdicts[min(len(self.queries), len(self.verdicts)) - 1]
        return Chunk(commands, commands[:, 2] >= self.top, verdict, self.longest)
