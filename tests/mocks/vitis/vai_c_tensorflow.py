"""A mock of AMD's compiler. It writes a real XIR file, whose instructions only the mock of VART can run.

VAI_C_MOCK_FAULT makes it fail as the real one can: cpu-fallback, cpu-tail, other-fingerprint, no-output, fatal,
cut-off, hang or crash. If VAI_C_MOCK_CALLS names a file, each call adds a line to it.
"""

import argparse
import hashlib
import json
import os
import sys
from pathlib import Path

import graphs
import machine
import numpy as np
from xir_format import Graph, set_attrs

FAULT = os.environ.get("VAI_C_MOCK_FAULT", "")
OPTIONS = {"input_shape", "batchsize", "output_ops", "plugins", "hd_opt", "mode", "save_kernel"}
TARGETS = {"DPUCZDX8G_ISA1_B4096": 0x101000016010407}
SIZES = ["B512", "B800", "B1024", "B1152", "B1600", "B2304", "B3136", "B4096"]
DEPTHWISE_LEAKY = 1 << 29


def give_up(message):
    """The real script prints, and exits with 0."""
    print(message)
    sys.exit(0)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="vai_c_tensorflow")
    parser.add_argument("-f", "--frozen_pb")
    parser.add_argument("-a", "--arch")
    parser.add_argument("-o", "--output_dir", default="./")
    parser.add_argument("-n", "--net_name", default="deploy")
    parser.add_argument("-e", "--options", default="{}")
    arguments = parser.parse_args()
    if not arguments.frozen_pb or not arguments.arch:
        give_up("[ERROR] NO FRONT END SPECIFIED")
    arguments.options = eval(arguments.options)
    if set(arguments.options) - OPTIONS:
        sys.exit(f"[ERROR] Unknown options: {set(arguments.options) - OPTIONS}")
    if not arguments.frozen_pb.endswith(".pb"):
        sys.exit("[ERROR] The model file of tensorflow must be a '.pb' file.")
    return arguments


def read_fingerprint(path):
    try:
        arch = json.loads(Path(path).read_text())
        return TARGETS[arch["target"]] if "target" in arch else int(arch["fingerprint"], 16)
    except (OSError, ValueError, KeyError, TypeError):
        give_up(f"[ERROR] Cannot read the arch file {path}")


def assemble(nodes):
    """The steps, the int8 parameters, and the values of all constants (zeros for the parameters)."""
    by_name = {node.name: node for node in nodes}
    fixed = {node.input[0] for node in nodes if node.op == "FixNeuron"}
    if any(node.op == "Conv2D" and by_name[node.input[1]].op != "FixNeuron" for node in nodes):
        sys.exit("[ERROR] Not found weights: the graph is not quantized.")
    program, parameters, values, offset = [], [], {}, 0
    for node in nodes:
        step = graphs.step(node)
        if node.op == "FixNeuron" and by_name[node.input[0]].op == "Const":
            grid = machine.to_grid(graphs.constant(by_name[node.input[0]]), step["quantize_pos"], constant=True)
            parameters.append(grid.astype(np.int8).tobytes())
            step.update(op="Parameter", inputs=[], shape=list(grid.shape), offset=offset)
            values[node.name], offset = np.broadcast_to(0.0, grid.shape), offset + grid.size
        elif node.op == "Const":
            if node.name in fixed:
                continue
            values[node.name] = graphs.constant(node)
            step["value"] = values[node.name].tolist()
        elif node.op not in machine.OPS and node.op != "Placeholder":
            give_up(f"[UNILOG][FATAL][XCOM_UNSUPPORT_OP] The op {node.name} has the unknown type {node.op}.")
        program.append(step)
    return program, b"".join(parameters), values


def cpu_reason(step, steps, fingerprint):
    if step["op"] == "Sigmoid":
        return "DPU does not support sigmoid"
    if step["op"] == "LeakyRelu":
        if step["alpha"] != 26 / 256:
            return f"DPU only supports alpha = 0.1015625, not {step['alpha']}"
        conv = steps[steps[step["inputs"][0]]["inputs"][0]]
        if conv["op"] != "Conv2D" and not (conv["op"] == "DepthwiseConv2dNative" and fingerprint & DEPTHWISE_LEAKY):
            return "DPU does not support activation type: LEAKYRELU"
    return None


def layers(program, values, fingerprint):
    """One layer for each FixNeuron of an activation: its step, the layers that it reads, and why it is on the CPU."""
    steps, sources, reasons, found = {step["name"]: step for step in program}, {}, {}, []
    for step in program:
        name = step["name"]
        sources[name] = list(dict.fromkeys(source for item in step["inputs"] for source in sources[item]))
        reasons[name] = cpu_reason(step, steps, fingerprint) or next(filter(None, map(reasons.get, step["inputs"])), "")
        if step["op"] == "FixNeuron":
            found.append(step | {"sources": sources[name], "cpu": reasons[name], "shape": [1, *values[name].shape[1:]]})
            sources[name], reasons[name] = [name], ""
    if FAULT in ("cpu-fallback", "cpu-tail"):
        # Every later layer depends on the second one, so losing it cuts the DPU's part in two.
        found[2 if FAULT == "cpu-fallback" else -1]["cpu"] = "DPU does not support this op"
    return found


def add_op(graph, name, kind, sources, layer, tensor=None, **attributes):
    op = graph.op_node.add(op_name=name, op_type=kind)
    is_float = kind == "fix2float"
    set_attrs(op.op_attr, **(attributes or {"shape": layer["shape"], "data_type": "XINT8"}))
    if sources:
        op.args.add(arg_name="input", arg_ops=sources)
    op.output_tensor.tensor_name = tensor or name
    op.output_tensor.tensor_dim.extend(layer["shape"])
    op.output_tensor.data_type, op.output_tensor.tensor_bit_width = (4, 32) if is_float else (2, 8)
    if not is_float:
        set_attrs(op.output_tensor.tensor_attr, fix_point=layer["quantize_pos"])
    return name


def build(found, program, parameters, fingerprint):
    """As in AMD's files, an op's name is not its tensor's, and outputs are not in the graph's order."""
    graph = Graph(graph_name="quantize_eval_model")
    graph.subg_root.subgraph_name = "root"
    op_names = {layer["name"]: layer["inputs"][0] for layer in found}
    groups = []
    for layer in found:
        device = "CPU" if layer["cpu"] else "DPU" if layer["sources"] else "USER"
        kind = {"USER": "data-fix", "DPU": "double-fix", "CPU": "double-float"}[device]
        name = add_op(
            graph, op_names[layer["name"]], kind, [op_names[s] for s in layer["sources"]], layer, layer["name"]
        )
        if layer["cpu"]:
            print(
                f"[UNILOG][WARNING] xir::Op{{name = {name}, type = {kind}}} has been assigned to CPU: [{layer['cpu']}]."
            )
        if not groups or groups[-1][0] != device:
            groups.append((device, []))
        groups[-1][1].append(name)
    read = {source for layer in found for source in layer["sources"]}
    for layer in found:
        if layer["name"] not in read:
            settings = {
                "fix_point": layer["quantize_pos"],
                "bit_width": 8,
                "if_signed": True,
                "round_mode": "DPU_ROUND",
            }
            name = add_op(graph, f"{layer['name']}_", "fix2float", [op_names[layer["name"]]], layer, **settings)
            groups.append(("CPU", [name]))
    for device, names in groups:
        child = graph.subg_root.subg_child.add(subgraph_name=f"subgraph_{names[0]}", op_name=names)
        set_attrs(child.subg_attr, device=device)
        if device == "DPU":
            set_attrs(child.subg_attr, dpu_fingerprint=fingerprint, dpu_name=dpu_name(fingerprint))
            code = json.dumps(program).encode()
            set_attrs(child.subg_attr, mc_code=code, reg_id_to_parameter_value={"REG_0": parameters})
    return graph, [f"subgraph_{names[0]}" for device, names in groups if device == "DPU"]


def dpu_name(fingerprint):
    return f"DPUCZDX8G_ISA{fingerprint >> 48 & 255}_{SIZES[fingerprint & 7]}"


def main():
    print("* VITIS_AI Compilation - a mock")
    if "VAI_C_MOCK_CALLS" in os.environ:
        with open(os.environ["VAI_C_MOCK_CALLS"], "a") as calls:
            print(json.dumps(sys.argv[1:]), file=calls)
    arguments = parse_arguments()
    fingerprint = read_fingerprint(arguments.arch) ^ (1 << 30 if FAULT == "other-fingerprint" else 0)
    graphs.stop_if_told(FAULT)
    if FAULT == "fatal":
        give_up("[UNILOG][FATAL][XCOM_DATA_OUTRANGE][Data value is out of range!]")

    nodes = graphs.in_running_order(graphs.load(arguments.frozen_pb))
    program, parameters, values = assemble(nodes)
    for placeholder in (node for node in nodes if node.op == "Placeholder"):
        shape = [dim.size for dim in placeholder.attr["shape"].shape.dim]
        if "input_shape" in arguments.options:
            shape = [int(size) for size in arguments.options["input_shape"].split(",")]
        if len(shape) != 4 or min(shape[1:]) < 1:
            sys.exit("[ERROR] The input shape is unknown. Give it with --options.")
        values[placeholder.name] = np.zeros((0, *shape[1:]))
    machine.run(program, values)
    Path(f"/tmp/{arguments.net_name}_{fingerprint:#x}_org.xmodel").write_bytes(parameters)  # whatever TMPDIR is

    print(f"[UNILOG][INFO] Target architecture: {dpu_name(fingerprint)}")
    graph, kernels = build(layers(program, values, fingerprint), program, parameters, fingerprint)
    files = {os.path.abspath(arguments.frozen_pb): hashlib.md5(parameters).hexdigest()}
    libraries = {"xcompiler.0.0.0-mock": "", "xcompiler.0.0.0-mock : xir.2.5.0": ""}
    set_attrs(graph.graph_attr, files_md5sum=files, libs_info=libraries, origin="tensorflow")
    count = len(graph.subg_root.subg_child)
    print(f"[UNILOG][INFO] Total device subgraph number {count}, DPU subgraph number {len(kernels)}")

    folder, name, data = Path(arguments.output_dir), f"{arguments.net_name}.xmodel", graph.SerializeToString()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(data[: len(data) // 2] if FAULT == "cut-off" else data)
    (folder / "md5sum.txt").write_text(hashlib.md5(data).hexdigest() + "\n")
    meta = {"lib": "libvart-dpu-runner.so", "filename": name, "kernel": kernels, "target": dpu_name(fingerprint)}
    (folder / "meta.json").write_text(json.dumps(meta, indent=4))
    print("[UNILOG][INFO] Compile done.")


if __name__ == "__main__":
    main()
