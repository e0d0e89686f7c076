//! Intel's import of the program's own memory.

use super::prelude::*;
use crate::system::foreign;
use crate::tracker::Import;

const REFUSED: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

pub fn zexDriverImportExternalPointer(
    call: &mut Call<impl Driver>,
    driver: ze_driver_handle_t,
    pointer: Address,
    size: usize,
) -> Outcome {
    handles::driver(call, driver)?;
    let start = pointer.required(call)?;
    if size == 0 || !foreign::is_mapped(start, size) {
        return Err(reject(call, REFUSED, "the range is empty, or not all of it is mapped"));
    }
    let (range, imports) = (start..start + size, &call.tracker.imports);
    if imports.overlapping(range.clone()).next().is_some() {
        let result = match [start, range.end - 1].map(|it| imports.at(it).map(|(_, &id)| id)) {
            // Intel's driver does not count imports, so one release ends both.
            [Some(first), Some(last)] if first == last => return Ok(()),
            [Some(_), None] => ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
            [None, Some(_)] => ZE_RESULT_ERROR_INVALID_SIZE,
            _ => ZE_RESULT_ERROR_OVERLAPPING_REGIONS,
        };
        return Err(reject(call, result, "the range overlaps one that is imported"));
    }
    objects::check_cap(call, ObjectKind::ImportedMemory)?;
    call.forward()?;
    let import = objects::record(call, start, None, Import);
    call.tracker.imports.set(range, import.id);
    Ok(())
}

pub fn zexDriverReleaseImportedPointer(
    call: &mut Call<impl Driver>,
    driver: ze_driver_handle_t,
    pointer: Address,
) -> Outcome {
    handles::driver(call, driver)?;
    let Some((range, &id)) = call.tracker.imports.at(pointer.value) else {
        let finding = call.misuse(Rule::InvalidFree, "the pointer is not in any imported range");
        return Err(call.refuse(finding.help("release each import once"), REFUSED));
    };
    call.judge(Step::Destroy(id))?;
    call.forward()?;
    call.tracker.imports.remove(range);
    objects::remove(call, id).map(drop)
}
