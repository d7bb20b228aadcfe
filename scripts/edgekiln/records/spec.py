"""How a step is declared. The plan, the step's rule and its runner all read the one declaration.

A declaration is a dataclass. A field of the type `File` is an input: the plan fills it in with an `Input`, and the step
gets a `Path`. Any other field is a setting, which decides the result and so is in the cache key, unless it is `Local`.
"""

from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any, ClassVar, Generic, Literal, TypedDict, TypeVar, get_args, get_origin

File = TypeVar("File")
Value = TypeVar("Value")
Role = Literal["setting", "input", "inputs", "after", "local"]
Local = Annotated[Value, "local"]  # only says how to reach the result, or how to word a message; it is never recorded
After = Annotated[Value, "after"]  # a file that must be made first, but that the step does not read


class Output(str):
    """The name of a file that a step writes. A class attribute of this type declares it."""


@dataclass(frozen=True, kw_only=True)
class StepSpec(Generic[File]):
    rule: ClassVar[str]  # also the name of its folders, and of its module under steps/ unless `module` differs
    module: ClassVar[str]
    cached: ClassVar[bool] = True
    is_artifact: ClassVar[bool] = False  # whether it writes to artifacts/<subject>, and keeps no record there
    owns_folder: ClassVar[bool] = True  # whether its outputs' folder is replaced whole; False where others share it
    declared: ClassVar[dict[str, type["StepSpec[Any]"]]] = {}  # by rule, as far as they have been imported

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "rule" in vars(cls):
            cls.module = vars(cls).get("module", cls.rule)
            cls.declared[cls.rule] = cls

    @classmethod
    @cache
    def declared_outputs(cls) -> dict[str, Output]:
        return {name.lower(): value for name in dir(cls) if isinstance(value := getattr(cls, name, None), Output)}

    @classmethod
    @cache
    def roles(cls) -> dict[str, Role]:
        return {each.name: _role(each.type) for each in fields(cls)}

    def values(self, *roles: Role) -> dict[str, Any]:
        return {name: getattr(self, name) for name, role in self.roles().items() if role in roles}


def _role(annotation: Any) -> Role:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return "local" if "local" in arguments else "after"
    if File not in (annotation, *arguments):
        return "setting"
    return "inputs" if origin is list else "input"


class Search(TypedDict):
    """How to find a vendor's program where the config names no toolchain."""

    program: str
    images: list[str]  # of containers that have it
    advice: str  # on how to get it


class Tool(TypedDict):
    """How a step reaches a vendor's tool."""

    toolchain: dict[str, Any] | None  # the config's settings
    search: Search | None  # None where the tool must be on this machine
    own_python: bool  # whether, on this machine, it runs in the step's Python and not in the user's
    lock_gpu: bool  # whether it must have its GPU to itself
    reserve_gpu: bool  # whether a cluster must give its job a GPU
