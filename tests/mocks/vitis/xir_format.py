"""XIR's messages, under AMD's own field names, for the mocks that write and read xmodels. Runs on Python 3.6."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[3] / "scripts"))
from edgekiln.runtime.backends.vitis.protos import declare

Graph = declare(
    {
        "Graph": {
            1: "string graph_name",
            5: "repeated OPNode op_node",
            10: "SubGraph subg_root",
            11: "repeated Attr graph_attr",
        },
        "OPNode": {
            1: "string op_name",
            2: "string op_type",
            3: "repeated Attr op_attr",
            4: "repeated OpArg args",
            5: "Tensor output_tensor",
        },
        "OpArg": {1: "string arg_name", 2: "repeated string arg_ops"},
        "Tensor": {
            1: "string tensor_name",
            2: "repeated uint32 tensor_dim",
            5: "int32 data_type",
            6: "int32 tensor_bit_width",
            10: "repeated Attr tensor_attr",
        },
        "SubGraph": {
            1: "string subgraph_name",
            3: "repeated string op_name",
            5: "repeated Attr subg_attr",
            10: "repeated SubGraph subg_child",
        },
        "Attr": {1: "string key", 2: "AttrValue value"},
        "AttrValue": {
            4: "bool bool_value",
            5: "int32 int32_value",
            8: "uint64 uint64_value",
            11: "string string_value",
            12: "Bytes bytes_value",
            14: "Int32Vec int32_vec_value",
            26: "StringMap map_string_2_string_value",
            27: "BytesMap map_string_2_bytes_value",
        },
        "Bytes": {1: "bytes value"},
        "Int32Vec": {1: "repeated int32 value"},
        "StringMap": {1: "repeated StringPair value"},
        "StringPair": {1: "string key", 2: "string value"},
        "BytesMap": {1: "repeated BytesPair value"},
        "BytesPair": {1: "string key", 2: "Bytes value"},
    }
)["Graph"]


def set_attrs(attrs, **values):
    for key, value in values.items():
        slot = attrs.add(key=key).value
        if isinstance(value, bool):
            slot.bool_value = value
        elif isinstance(value, int):
            setattr(slot, "uint64_value" if key == "dpu_fingerprint" else "int32_value", value)
        elif isinstance(value, str):
            slot.string_value = value
        elif isinstance(value, bytes):
            slot.bytes_value.value = value
        elif isinstance(value, list):
            slot.int32_vec_value.value.extend(value)
        else:
            for name, item in value.items():
                if isinstance(item, str):
                    slot.map_string_2_string_value.value.add(key=name, value=item)
                else:
                    slot.map_string_2_bytes_value.value.add(key=name).value.value = item


def get_attrs(attrs):
    return {attr.key: attr.value.ListFields()[0][1] for attr in attrs}
