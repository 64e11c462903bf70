"""Backends written against the first release. This file must keep working unchanged."""

from typing import ClassVar

from e2e import Backend, Entry, Executable, Program, compile_stateless


class Mine:
    def __init__(self, flags=()):  # Those of a variant.
        self.flags = flags

    def toolchain(self):
        return {"my-compiler": "1.0"}

    def compile(self, program):
        def compile_graph(name, exported):
            program.artifact(f"{name}.ir").write_text(str(exported.graph))
            module = exported.graph_module  # Your compiler goes here.
            lifted = {**exported.state_dict, **exported.constants}
            fixed = [lifted[s.target] for s in exported.graph_signature.input_specs if s.target]
            return lambda inputs: module(*fixed, *inputs)

        return compile_stateless(program, compile_graph)


class Direct(Backend):
    packages: ClassVar = {"torch": "torch"}
    warm = False

    @classmethod
    def warm_up(cls):
        cls.warm = True

    def toolchain(self):
        return {"my-compiler": "1.0"}

    def compile(self, program: Program) -> Executable:
        assert self.warm
        program.enter("import")
        for entry in program.entries:
            assert len(entry.examples) == len(entry.dynamic_shapes)
            program.artifact(entry.name).write_text(repr(program.module))
        program.enter("run")
        return Running(program)


class Running(Executable):
    def __init__(self, program):
        self.program = program

    def call(self, entry: Entry, args):
        return [result.clone() for result in entry.function(*args)], args

    def state(self):
        return self.program.state()
