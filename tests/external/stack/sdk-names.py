"""Holds a program's use of `rp` and `messaging` to a generated SDK, whose sources follow it as arguments.

Both are only parsed, so Pulumi's Python library need not be installed.
"""
import ast
import sys
from pathlib import Path

program, *sdk = (ast.parse(Path(file).read_text()) for file in sys.argv[1:])
classes = {node.name: node for module in sdk for node in module.body if isinstance(node, ast.ClassDef)}


def parameters(use):
    owner, name = (use.attr, "__init__") if use.value.id == "rp" else ("Messaging", use.attr)
    overloads = [node for node in classes[owner].body if getattr(node, "name", None) == name]
    assert overloads, f"{owner} has no {name}"
    return {arg.arg for each in overloads for arg in each.args.args + each.args.kwonlyargs}


keywords = {node.func: node.keywords for node in ast.walk(program) if isinstance(node, ast.Call)}
uses = [
    node
    for node in ast.walk(program)
    if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in ("rp", "messaging")
]
assert uses, "the program does not use the SDK"
for use in uses:
    unknown = {keyword.arg for keyword in keywords.get(use, [])} - parameters(use)
    assert not unknown, f"{use.attr} does not take {unknown}"
