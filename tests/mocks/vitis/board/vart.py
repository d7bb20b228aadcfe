"""A mock of AMD's `vart` module, for xmodels from the mock of vai_c. Runs on Python 3.6.

Like the real one, it aborts the process when a job starts on another fingerprint, takes buffers by position as
flat memory, and has results only after `wait`, which always returns 0.
Where the real one would corrupt memory, it aborts.
"""

import json

import board_state
import numpy as np
import xir

import machine  # isort: skip (xir puts it on the path)


class Runner:
    @staticmethod
    def create_runner(subgraph, mode=""):
        if not isinstance(subgraph, xir.Subgraph):
            raise TypeError("create_runner(): incompatible function arguments")
        if mode != "run" or subgraph.get_attr("device") != "DPU":
            board_state.abort("runner.cpp] Check failed: cannot find runner for this subgraph and mode")
        board_state.open_dpu()
        return Runner(subgraph)

    def __init__(self, subgraph):
        self._subgraph, self._jobs = subgraph, {}
        ops = {op.op_name: op for op in self._graph().op_node}
        self._inputs = [xir.Tensor(op.output_tensor) for op in ops.values() if op.op_type == "data-fix"][::-1]
        last = [ops[op.args[0].arg_ops[0]] for op in ops.values() if op.op_type == "fix2float"]
        self._outputs = [xir.Tensor(op.output_tensor) for op in reversed(last)]  # The real order is arbitrary.
        self._program = json.loads(subgraph.get_attr("mc_code").value.decode())
        memory = np.frombuffer(subgraph.get_attr("reg_id_to_parameter_value").value[0].value.value, np.int8)
        self._constants = {step["name"]: np.array(step["value"]) for step in self._program if step["op"] == "Const"}
        for step in self._program:
            if step["op"] == "Parameter":
                grid = memory[step["offset"] :][: int(np.prod(step["shape"]))].reshape(step["shape"])
                self._constants[step["name"]] = grid * 2.0 ** -step["quantize_pos"]

    def _graph(self):
        graph = self._subgraph._graph()
        if graph is None:
            board_state.abort("Segmentation fault: the xir.Graph was freed while its runner was in use")
        return graph._message

    def get_input_tensors(self):
        return list(self._inputs)

    def get_output_tensors(self):
        return list(self._outputs)

    def execute_async(self, inputs, outputs):
        self._graph()
        buffers, tensors = [*inputs, *outputs], self._inputs + self._outputs
        if [buffer.size for buffer in buffers] != [np.prod(tensor.dims) for tensor in tensors]:
            board_state.abort("Segmentation fault: the buffers do not fit the tensors")
        if not all(buffer.dtype == np.int8 and buffer.flags.c_contiguous for buffer in buffers):
            board_state.abort("Check failed: unsupported data type, or memory that is not flat")
        model, board = self._subgraph.get_attr("dpu_fingerprint"), board_state.open_dpu()
        if model and board and model != board:
            board_state.abort(f"CHECK fingerprint fail ! model_fingerprint {model:#x} dpu_fingerprint {board:#x}")
        if board_state.FAULT == "hung":
            board_state.abort("dpu_control_xrt_edge.cpp:186] dpu timeout! core_idx = 0")
        job = (len(self._jobs), 0)
        self._jobs[job] = inputs, outputs
        return job

    def wait(self, job):
        inputs, outputs = self._jobs.pop(job)
        placeholders = {step["name"]: step["inputs"][0] for step in self._program if step["op"] == "FixNeuron"}
        fed = {
            placeholders[tensor.name]: source.reshape(tensor.dims) * 2.0 ** -tensor.get_attr("fix_point")
            for tensor, source in zip(self._inputs, inputs)  # noqa: B905  (Python 3.6)
        }
        values = machine.run(self._program, {**self._constants, **fed})
        for index, tensor in enumerate(self._outputs):
            flat = outputs[index].reshape(-1)
            flat[:] = values[tensor.name].ravel() * 2.0 ** tensor.get_attr("fix_point")
            if board_state.FAULT == "rounding":
                flat[:7] ^= 1
            if board_state.FAULT == "wrong-outputs":
                flat[:] = np.roll(flat, 1)
        return 0
