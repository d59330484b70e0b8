## Folds each run of equal keys, in order, on the work-item at its head. The operands are the keys,
## what each run starts from, and the values. Runs go along the first axis.

## Folds each whole block that lies in one run, so that a long run can step over it.
<%def name="prepare()">
    <% inner, block = k.size("inner"), k.size("block") %>
    const ${k.index} piece = group * ${k.group_size} + get_local_id(0);
    if (piece < ${k.size("length")} / ${block} * ${inner}) {
        const ${k.index} first = piece / ${inner} * ${block} * ${inner} + piece % ${inner};
        const ${k.index} last = first + (${block} - 1) * ${inner};
        ${k.type(0)} first_key, last_key;
        ${k.load(0, "first", "first_key")}
        ${k.load(0, "last", "last_key")}
        if (first_key == last_key) {
            ${k.result_type} total, value;
            ${k.load(2, "first", "total")}
            for (${k.index} at = first; at < last;) {
                at += ${inner};
                ${k.load(2, "at", "value")}
                total = ${k.fold("total", "value")};
            }
            ${k.scratch(0, k.result_type, "pieces")}[piece] = total;
        }
    }
</%def>

<%def name="finish()">
    <% inner, length = k.size("inner"), k.size("length") %>
    const ${k.index} first = group * ${k.size("chunk")};
    const ${k.index} end = first + min(${k.size("chunk")}, ${k.size("points")} - first);
    for (${k.index} head = first + get_local_id(0); head < end; head += ${k.group_size}) {
        const ${k.index} column = head % ${inner};
        const ${k.index} previous = head < ${inner} ? head : head - ${inner};
        ${k.type(0)} key, other;
        ${k.load(0, "head", "key")}
        ${k.load(0, "previous", "other")}
        ${k.type(1)} start;
        ${k.load(1, "head", "start")}
        ${k.result_type} total = ${k.stored("start")};
        if (head < ${inner} || other != key) {
            for (${k.index} row = head / ${inner}; row < ${length}; ++row) {
% if k.blocked:
                <% block = k.size("block") %>
                if ((row & (${block} - 1)) == 0 && row + ${block} <= ${length}) {
                    const ${k.index} last = (row + ${block} - 1) * ${inner} + column;
                    ${k.load(0, "last", "other")}
                    if (other == key) {
                        const ${k.result_type} piece = ${k.scratch(0, k.result_type, "pieces")}[row / ${block} * ${inner} + column];
                        total = ${k.fold("total", "piece")};
                        row += ${block} - 1;
                        continue;
                    }
                }
% endif
                const ${k.index} at = row * ${inner} + column;
                ${k.load(0, "at", "other")}
                if (other != key) break;
% if k.instruction.op.arity == 2:
                ${k.type(2)} value;
                ${k.load(2, "at", "value")}
% endif
                total = ${k.fold("total", "value")};
            }
        }
        ${k.store("head", "total")}
    }
</%def>
