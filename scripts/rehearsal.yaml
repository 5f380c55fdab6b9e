# The sizes of a rehearsal: tiny networks, for two epochs, and one view in the sweeps of other settings.
permutations: 19
experiment_settings: {epochs: 2, thresholds: [0.2], tune: {learning_rate: [0.001]}}
model_settings:
  m3asd: {epochs: 2, width: 4, super_nodes: 4, hidden: 8}
  madct4d_dfc: &connectivity {epochs: 2, clips: 2, clip_frames: 4, width: 8, layers: 1}
  madct4d_voxel: &voxel
    epochs: 2
    clips: 2
    clip_frames: 4
    cube: 24
    voxel_patch: 6
    voxel_width: 8
    depths: [2]
    voxel_heads: 1
    attention_window: [2, 2, 2, 2]
  madct4d: &fused {<<: [*connectivity, *voxel]}
  madct4d_fixed: *fused
  bnt: &transformer {epochs: 2, width: 16, attention_width: 8, clusters: 4, layers: 1}
  gbt: *transformer
  braingnn: &graph {epochs: 2, width: 8}
  mvs_gcn: *graph
  rgtnet: *graph
  fbnetgen: {epochs: 2, width: 8, recurrent_layers: 1}
  mcdgln: {epochs: 2, width: 8, channels: 2}
  aimafe: &autoencoder {epochs: 2, pretraining_epochs: 1, widths: [16, 8]}
  made: *autoencoder
  dual_view_gt: *autoencoder
  cnn3d: {epochs: 2, width: 4, parcellations: 1, parcels: 10}
  cnng: {epochs: 2, frames: 4, clips: 1, channels: [2, 4], width: 4}
