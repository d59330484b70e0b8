## The work-items share the points of each step, and a barrier follows it. So a launch has either
## one work-group, or one step.
<%namespace name="shared" file="interpreter.mako"/>
<%! AT = ("out_at", "a_at", "b_at", "c_at") %>
${shared.opening(kernel, helpers, words, buffers, group_size)}
{
    __local int page[${page}];
    __global uchar *__local bases[${buffers}];
    if (get_local_id(0) == 0) {
% for slot in range(buffers):
        bases[${slot}] = buffer${slot};
% endfor
    }
    const int item = get_global_id(0), items = get_global_size(0);
    int next = constants.first;
    while (next < constants.end) {
        const int start = next, length = min(${page}, constants.end - start);
        for (int word = get_local_id(0); word < length; word += ${group_size}) {
            page[word] = ((__global const int *)buffer0)[start + word];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        const int stop = start + length == constants.end ? constants.end : start + length - ${longest_step};
        while (next < stop) {
            __local const int *const w = page + (next - start);
            next += w[LENGTH];
            for (int point = item; point < w[POINTS]; point += items) {
                ${shared.pointers()}
                int ${", ".join(f"{at} = w[OFFSETS + {n}]" for n, at in enumerate(AT))};
                __local const int *loop = w + LOOPS;
                uint rest = point;
                for (int outer = w[RANK] - 1; outer > 0; --outer, loop += 5) {
                    const uint quotient = rest / (uint)loop[0];
                    const int step = rest - quotient * loop[0];
% for n, at in enumerate(AT):
                    ${at} += step * loop[${1 + n}];
% endfor
                    rest = quotient;
                }
% for n, at in enumerate(AT):
                ${at} += (int)rest * loop[${1 + n}];
% endfor
                ${shared.dispatch(bodies)}
            }
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        }
    }
}

<%def name="map()">${shared.map(k, AT)}</%def>
<%def name="iota()">${shared.iota(k, AT)}</%def>
<%def name="reduce()">${shared.reduce(k, AT)}</%def>
<%def name="gather()">${shared.gather(k, AT)}</%def>
<%def name="scatter()">${shared.scatter(k, AT)}</%def>
