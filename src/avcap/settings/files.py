"""Reading settings that are written as YAML."""

from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from avcap.core.errors import UserError

MAX_REPEATED_VALUES = 200_000  # through aliases, which multiply when they are nested


class _Loader(yaml.SafeLoader):
    """Leaves values as text, for each setting's type to parse. YAML would read the id 007 as 7, and `no` as False."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_document(self, node: yaml.Node) -> Any:
        sizes: dict[yaml.Node, int] = {}
        repeated = 0

        def expanded_size(node: yaml.Node) -> int:
            nonlocal repeated
            if node in sizes:  # an alias
                repeated += sizes[node]
                if repeated > MAX_REPEATED_VALUES:
                    problem = f"its aliases (*name) repeat over {MAX_REPEATED_VALUES:,} values. Use fewer of them"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
            elif isinstance(node, yaml.ScalarNode):
                sizes[node] = 1 + len(node.value) // 100  # long text counts as several values
            else:
                sizes[node] = MAX_REPEATED_VALUES + 1  # an alias inside its own anchor repeats without end
                children = chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value
                sizes[node] = 1 + sum(map(expanded_size, children))
            return sizes[node]

        expanded_size(node)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{origin}, line {line}, is not well-formed YAML: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{origin} is not YAML in UTF-8: {str(error).splitlines()[0]}.") from error
    except RecursionError as error:
        raise UserError(f"{origin} is nested hundreds of levels deep. Check its brackets.") from error


def read_config(path: Path) -> dict[str, Any]:
    config = parse_yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(config, dict):
        raise UserError(f"{path} must hold settings, as lines of `key: value`.")
    return {key: value for key, value in config.items() if value is not None}  # None is a section with no lines
