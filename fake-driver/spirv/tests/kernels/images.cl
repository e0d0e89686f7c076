// Images and samplers.

#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

kernel void sample(read_only image2d_t picture, sampler_t sampler, global const float2 *at, global float4 *out) {
  out[get_global_id(0)] = read_imagef(picture, sampler, at[get_global_id(0)]);
}

constant sampler_t to_edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void shift_left(read_only image2d_t from, write_only image2d_t to) {
  int2 at = (int2)(get_global_id(0), get_global_id(1));
  write_imagef(to, at, read_imagef(from, to_edge, at + (int2)(1, 0)));
}

kernel void layers_to_volume(read_only image2d_array_t from, write_only image3d_t to, global int *facts) {
  int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
  write_imagei(to, at, read_imagei(from, at) * 2);
  facts[0] = get_image_width(from);
  facts[1] = get_image_array_size(from);
  facts[2] = get_image_channel_data_type(to) == CLK_SIGNED_INT8;
  facts[3] = get_image_channel_order(to) == CLK_R;
}
