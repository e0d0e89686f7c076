//! The library: how it attaches, what it exports, and the variables that it honours.

use std::process::Command;

use ze_report::Rule::{DoubleDestroy, Unsupported};

use crate::harness::check;

tests! {
    fn every_route_leads_to_one_instance() {
        // Without the preload, the two names are found through the search path.
        for route in ["", "unset LD_PRELOAD;", "unset LD_LIBRARY_PATH; unset ZEL_LIBRARY_PATH;"] {
            let script = format!("{route} subject destroy-twice");
            check("").shell(&script).exits(1).finds(&[(DoubleDestroy, 1)]);
        }
    }

    fn the_users_variables_are_kept() {
        let script = r#"echo $UR_L0_DISABLE_USM_ALLOCATOR ${LD_LIBRARY_PATH#*:} ${LD_PRELOAD%:*}"#;
        let user = check("--allow-no-init").env("UR_L0_DISABLE_USM_ALLOCATOR", "0");
        let user = user.env("LD_LIBRARY_PATH", "/mine").env("LD_PRELOAD", "libm.so.6");
        user.shell(script).prints("0 /mine libm.so.6\n");
    }

    fn a_runtimes_pool_keeps_nothing_unless_the_user_has_set_it_up() {
        let script = r#"echo "$UR_L0_USM_ALLOCATOR/$LIBOMPTARGET_LEVEL_ZERO_MEMORY_POOL""#;
        check("").shell(script).prints("1;0;0,0,64K/0\n");
        let user = check("").env("UR_L0_DISABLE_USM_ALLOCATOR", "");
        user.env("LIBOMPTARGET_LEVEL_ZERO_MEMORY_POOL", "all").shell(script).prints("/all\n");
    }

    fn the_users_suppressions_for_thread_sanitizer_are_kept() {
        let user = check("").file("my file", "race:mine\n");
        let user = user.env("TSAN_OPTIONS", "suppressions='my file':print_suppressions=1");
        let run = user.shell(r#"sed 's/:.*\//:/' "${TSAN_OPTIONS##*=}""#);
        let ours = "called_from_lib:libze_loader.so.1\nsignal:libze_loader.so.1\nsignal:pthread_*attr_";
        run.prints(&format!("{ours}\nrace:mine\n"));
    }

    fn a_loader_that_is_opened_by_its_path_is_the_fake() {
        check("").subject("open-by-path").exits(1).finds(&[(DoubleDestroy, 1)]);
    }

    fn a_temporary_folder_that_cannot_be_preloaded_from_is_passed_over() {
        check("").env("TMPDIR", "/no such: folder").subject("").exits(0);
    }

    fn it_survives_dlclose() {
        check("").shell("unset LD_PRELOAD; subject close copy").exits(0).finds(&[]);
    }

    fn what_a_destructor_frees_is_no_leak() {
        check("").subject("destroy-last").exits(0).finds(&[]);
    }

    fn a_worker_can_run_a_kernel_for_the_constructor_of_a_library() {
        let source = r#"
            #[used]
            #[unsafe(link_section = ".init_array")]
            static CONSTRUCTOR: extern "C" fn() = {
                extern "C" fn call_back() {
                    let address: usize = std::env::var("CALLBACK").unwrap().parse().unwrap();
                    unsafe { std::mem::transmute::<usize, fn()>(address)() }
                }
                call_back
            };"#;
        let check = check("--schedule=eager").file("plugin.rs", source);
        let mut rustc = Command::new("rustc");
        rustc.args(["--crate-type=cdylib", "--edition=2024", "--out-dir"]).arg(check.folder.path());
        assert!(rustc.arg(check.folder.path().join("plugin.rs")).status().unwrap().success());
        check.subject("number-in-a-constructor").exits(0).finds(&[]).prints("done\n");
    }

    fn what_it_lacks_is_named() {
        let run = check("").subject("tools");
        run.exits(0).prints("ZE_RESULT_ERROR_UNSUPPORTED_FEATURE\n").finds(&[(Unsupported, 1)]);
        run.says("zetDebugDetach");
    }

    fn a_table_is_filled_as_far_as_its_version_goes() {
        check("").subject("old-table").prints("[7, 8, 17, 0]\n");
    }

    fn checkpoints_count_what_is_new_and_alive() {
        check("").subject("count-alive").exits(0).prints("[2, 1] [1, 0, -2]\nerror\\x00##\n");
    }

    fn intels_variables_print_the_balance() {
        for (name, value, printed) in [
            ("ZE_DEBUG", "4", true),
            ("ZE_DEBUG", "-1", true),
            ("ZE_DEBUG", "1", false),
            ("UR_L0_LEAKS_DEBUG", "1", true),
            ("ZEL_ENABLE_BASIC_LEAK_CHECKER", "1", true),
            ("ZEL_ENABLE_BASIC_LEAK_CHECKER", "0", false),
        ] {
            let run = check("").env(name, value).subject("leak");
            assert_eq!(run.stderr.contains("---> LEAK = 1"), printed, "{name}={value}");
        }
    }

    fn the_affinity_mask_hides_devices() {
        let run = check("--devices=3").env("ZE_AFFINITY_MASK", "0,2").subject("describe");
        assert!(run.stdout.starts_with("2 devices"), "{}", run.stdout);
    }

    fn the_unpacked_library_reports_by_itself() {
        let script = format!(
            "{} --unpack here && test -f here/include/ze_check.h &&
             unset LD_PRELOAD ZE_CHECK_REQUEST && LD_LIBRARY_PATH=here/lib subject destroy-twice leak",
            env!("CARGO_BIN_EXE_ze-check")
        );
        let run = check("--allow-no-init").shell(&script);
        run.exits(0).finds(&[]).says("error[leak]");
        assert_eq!(run.stderr.matches("error[double-destroy]").count(), 1);
    }
}
