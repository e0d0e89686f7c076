kernel void any_odd(global uint *found) { if (get_global_id(0) % 2) *found = 1; }
