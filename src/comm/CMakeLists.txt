file(GLOB sources CONFIGURE_DEPENDS *.c)
xccl_add_layer(comm ${sources})
xccl_add_kernels(xccl_comm kernels/peer_trial.c)
