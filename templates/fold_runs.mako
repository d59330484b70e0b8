## Folds each run of equal keys, in order, on the work-item at its head.
<%! from pyfuse_cl.codegen.routines import FoldRunsHooks as Hooks %>
<%namespace name="routine" file="routine.mako"/>

## Folds each whole block that lies in one run, so that a long run can step over it.
<%def name="prepare()">
    <% inner, block = k.size("inner"), k.size("block") %>
    const ${k.index} piece = group * ${k.group_size} + get_local_id(0);
    if (piece < ${k.size("length")} / ${block} * ${inner}) {
        const ${k.index} first = piece / ${inner} * ${block} * ${inner} + piece % ${inner};
        const ${k.index} last = first + (${block} - 1) * ${inner};
        ${k.type("keys")} first_key, last_key;
        ${routine.load("keys", "first", "first_key")}
        ${routine.load("keys", "last", "last_key")}
        if (first_key == last_key) {
            ${k.type("fold_runs")} total, value;
            ${routine.load("values", "first", "total")}
            for (${k.index} at = first; at < last;) {
                at += ${inner};
                ${routine.load("values", "at", "value")}
                total = ${k.fold("total", "value")};
            }
            ${k.scratch(0, k.type("fold_runs"), "pieces")}[piece] = total;
        }
    }
</%def>

<%def name="finish()">
    <% inner, length = k.size("inner"), k.size("length") %>
    ${routine.chunk()}
    for (${k.index} head = first + get_local_id(0); head < end; head += ${k.group_size}) {
        const ${k.index} column = head % ${inner};
        const ${k.index} previous = head < ${inner} ? head : head - ${inner};
        ${k.type("keys")} key, other;
        ${routine.load("keys", "head", "key")}
        ${routine.load("keys", "previous", "other")}
        ${k.type("starts")} start;
        ${routine.load("starts", "head", "start")}
        ${k.type("fold_runs")} total = ${k.stored("start")};
        if (head < ${inner} || other != key) {
            for (${k.index} row = head / ${inner}; row < ${length}; ++row) {
% if "prepare" in k.schedule.jobs:
                <% block = k.size("block") %>
                if ((row & (${block} - 1)) == 0 && row + ${block} <= ${length}) {
                    const ${k.index} last = (row + ${block} - 1) * ${inner} + column;
                    ${routine.load("keys", "last", "other")}
                    if (other == key) {
                        const ${k.type("fold_runs")} piece = ${k.scratch(0, k.type("fold_runs"), "pieces")}[row / ${block} * ${inner} + column];
                        total = ${k.fold("total", "piece")};
                        row += ${block} - 1;
                        continue;
                    }
                }
% endif
                const ${k.index} at = row * ${inner} + column;
                ${routine.load("keys", "at", "other")}
                if (other != key) break;
% if k.instruction.op.arity == 2:
                ${k.type("values")} value;
                ${routine.load("values", "at", "value")}
% endif
                total = ${k.fold("total", "value")};
            }
        }
        ${routine.store("head", fold_runs="total")}
    }
</%def>
