"""Protobuf messages of a vendor's formats, declared by the few fields that we use, with no generated code."""

import importlib
import sys
from typing import Any, Dict, Mapping, Optional

from ...errors import KilnError


def require_protobuf() -> None:
    try:
        importlib.import_module("google.protobuf")
    except ImportError:
        raise KilnError(
            f"{sys.executable} has no protobuf library, which is needed to read an xmodel. "
            "Install it (pip install protobuf), or set PYTHON to an interpreter that has it."
        ) from None


def declare(
    messages: Mapping[str, Mapping[int, str]], enums: Optional[Mapping[str, Mapping[int, str]]] = None
) -> Dict[str, Any]:
    """Return a class for each message. Fields are given by number, as "type name" or "repeated type name".

    A map is declared as what it is on the wire: repeated pairs. The syntax is proto2, in which a field that is set
    to zero can be told from one that is absent.
    """
    require_protobuf()
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="declared.proto", package="declared")
    for name, values in (enums or {}).items():
        enum = file.enum_type.add(name=name)
        for number, value in values.items():
            enum.value.add(name=value, number=number)
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, text in fields.items():
            *repeated, kind, field_name = text.split()
            field = message.field.add(name=field_name, number=number)
            field.label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            if kind[0].isupper():
                field.type = field.TYPE_MESSAGE if kind in messages else field.TYPE_ENUM
                field.type_name = f".declared.{kind}"
            else:
                field.type = getattr(field, f"TYPE_{kind.upper()}")

    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    factories: Any = message_factory  # Protobuf 4.22 replaced the factory class by a function.
    make = getattr(factories, "GetMessageClass", None) or factories.MessageFactory(pool).GetPrototype
    return {name: make(pool.FindMessageTypeByName(f"declared.{name}")) for name in messages}
