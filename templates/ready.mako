## The opening of a ready-made kernel. Like a fused one, it takes buffers and then one struct.
<%def name="opening(buffers, fields)">
typedef struct {
% if target.longest_launch:
    long group_offset;
% endif
    int ${", ".join(fields)}${", gap" if len(fields) % 2 else ""};
} ${kernel}_constants;

__attribute__((reqd_work_group_size(${group_size}, 1, 1)))
% if target.kind == "cpu":
__attribute__((vec_type_hint(float8)))
% endif
__kernel void ${kernel}(
% for buffer in buffers:
    __global ${buffer},
% endfor
    const ${kernel}_constants constants)
{
    const int group = get_group_id(0)${" + constants.group_offset" if target.longest_launch else ""};
% for field in fields:
    const int ${field} = constants.${field};
% endfor
</%def>
