"""The differences between an analysis and the truth, by the rules of docs/accuracy.md."""


def differences(analysis, truth, fold=str):
    """`fold` respells the truth's names, for an engine that folds case in another way."""

    def compare(what, found, true):
        true = None if true is None else set(map(fold, true))
        if true is not None and found != true:
            yield f"{what}: lacks {sorted(true - found)}, adds {sorted(found - true)}"

    def compare_outputs(found, true):
        if len(found) != len(true):
            yield f"{len(found)} outputs instead of {len(true)}"
            return
        for ours, theirs in zip(found, true, strict=True):
            yield from compare(f"output {theirs.name}", set(map(name_of, ours["inputs"])), theirs.sources)

    outputs, true_outputs = analysis["column_lineage"], truth.outputs
    target = analysis["target"]
    yield from compare("target", {target["table"]} if target else set(), [truth.target] if truth.target else [])
    if truth.target:
        outputs = sorted(outputs, key=lambda output: output["output"])
        true_outputs = sorted(true_outputs, key=lambda output: fold(output.name))
        yield from compare("written", {each["output"] for each in outputs}, [each.name for each in true_outputs])
    yield from compare_outputs(outputs, true_outputs)
    yield from compare_outputs(analysis["returning"], truth.returning or [])
    yield from compare("reads", in_role(analysis, "columns_read"), truth.reads)
    yield from compare("grouping", in_role(analysis, "group_columns"), truth.group_by)

    # The engine files an equality in WHERE under filters. The analysis may call it a join, if it gives the pair.
    filters, joins = in_role(analysis, "filter_columns"), in_role(analysis, "join_columns")
    paired = {name_of(join[side]) for join in analysis["joins"] for side in ("left", "right")}
    yield from compare("filters", filters | (paired & set(map(fold, truth.filters))), truth.filters)
    yield from compare("joins", joins - (paired - set(map(fold, truth.joins))), truth.joins)
    yield from compare("filters and joins", filters | joins, truth.filters | truth.joins)


def name_of(column):
    return f"{column['schema']}.{column['table']}.{column['column']}"


def in_role(analysis, role):
    return {f"{source['table']}.{column}" for source in analysis["sources"] for column in source[role]}
