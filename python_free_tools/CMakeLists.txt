# The xccl command. It sees only the public headers.
add_library(xccl_command_objects OBJECT
  command.c json.c main.c output.c run.c values.c
  info/advice.c info/as_json.c info/as_text.c info/findings.c info/info.c info/links.c
  info/pairs.c info/roster.c info/survey.c info/system.c
  launch/environment.c launch/job.c launch/layout.c launch/mps.c launch/process.c
  launch/supervisor.c
  trace/lateness.c trace/recording.c trace/summary.c trace/timeline.c trace/trace.c
  perf/bench.c perf/measure.c perf/options.c perf/perf.c perf/report.c perf/sweep.c perf/verify.c
  perf/chart.c perf/chart_svg.c perf/rival.c perf/workload.c
  tune/findings.c tune/search.c tune/tune.c
  plan/inspect.c plan/plan.c plan/run.c
  perf/pair.c perf/primitive.c perf/primitive_sweep.c)
xccl_add_kernels(xccl_command_objects info/rally.c perf/kernels.c perf/primitive_kernels.c)
target_include_directories(xccl_command_objects PRIVATE .)
target_link_libraries(xccl_command_objects PUBLIC xccl::xccl m)

add_executable(xccl_command)
target_link_libraries(xccl_command PRIVATE xccl_command_objects)
set_target_properties(xccl_command PROPERTIES OUTPUT_NAME xccl EXPORT_NAME command)
add_executable(xccl::command ALIAS xccl_command)
