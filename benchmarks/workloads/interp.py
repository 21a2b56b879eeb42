"""Keeps CPython busy for argv[1] seconds of CPU time, deep in its parser, compiler and library."""

import ast
import copy
import difflib
import inspect
import json
import marshal
import sys
import time

deadline = time.process_time() + float(sys.argv[1])
sources = [inspect.getsource(module) for module in (ast, copy, difflib, inspect, json.decoder)]
while time.process_time() < deadline:
    for source in sources:
        tree = ast.parse(source)
        marshal.loads(marshal.dumps(compile(tree, "workload", "exec")))
        copy.deepcopy(tree.body[-1])
        json.loads(json.dumps(sorted(set(source.split()))))
