"""The search for the first wrong value, on programs that are only described."""

from hypothesis import given
from hypothesis import strategies as st

from e2e.inspection.locating import Location, layer_ends, locate
from e2e.inspection.records import ObservedValues, Operation, Site


def operation(position, last_use=0, module=""):
    return Operation(("", "", 0, "f", position), "f", Site("", 0, "", module=module), last_use)


@st.composite
def prepared(draw):
    """For each operation, those that it reads. Values that nothing reads are results."""
    length = draw(st.integers(1, 30))
    reads = [draw(st.sets(st.integers(0, n - 1), max_size=2)) if n else () for n in range(length)]
    uses = [max((n for n in range(length) if m in reads[n]), default=99) for m in range(length)]
    return reads, [operation(position, last) for position, last in enumerate(uses)]


def compiler(reads, faulty, fused=()):
    """It gets one operation wrong, unless one that is fused into it is observed."""

    def observe(keys):
        observed = {key[-1] for key in keys}
        wrong = set() if observed & set(fused) else {faulty}
        for position, own in enumerate(reads):
            wrong |= {position} if wrong & set(own) else set()
        seen = frozenset(key for key in keys if key[-1] in wrong)
        return ObservedValues(dict.fromkeys(keys, 0.0), seen, bool(wrong))

    return observe


@given(prepared(), st.data())
def test_the_faulty_operation_is_found_on_any_branch(program, data):
    reads, operations = program
    faulty = data.draw(st.integers(0, len(reads) - 1))
    observe = compiler(reads, faulty)
    layers = observe([each.key for each in data.draw(st.lists(st.sampled_from(operations)))])
    assert locate(operations, observe, layers) == Location(operations[faulty])


def chain(length):
    reads = [[n - 1] if n else [] for n in range(length)]
    return reads, [operation(n, n + 1) for n in range(length)]


def test_a_fused_fault_names_both_ends():
    reads, operations = chain(40)
    found = locate(operations, compiler(reads, 23, fused=[21, 22]), None)
    assert found == Location(operations[23], operations[21])


def test_a_fault_that_no_observation_survives_is_still_placed():
    reads, operations = chain(9)
    assert locate(operations, compiler(reads, 5, range(5, 9)), None) == Location(
        None, operations[5]
    )


def test_a_fault_in_no_value_has_no_place():
    assert (
        locate(chain(5)[1], lambda keys: ObservedValues({}, frozenset(), True), None) == Location()
    )


def test_layers_end_where_the_program_leaves_a_module():
    paths = ["", "a", "a.b", "a.b", "a", "ab", "", "c", "c"]
    assert layer_ends([operation(0, module=path) for path in paths]) == [3, 4, 5, 8]
    assert layer_ends([operation(0)] * 3) == [0, 1, 2]
    many = layer_ends([operation(0)] * 1000)
    assert (len(many), many[-1]) == (200, 999)
