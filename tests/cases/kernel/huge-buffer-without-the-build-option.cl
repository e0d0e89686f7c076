kernel void number_at(global uint *out, ulong first) { out[first + get_global_id(0)] = get_global_id(0); }
