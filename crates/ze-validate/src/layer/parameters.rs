//! The checks that follow from a function's signature and the specification's table alone.

use level_zero_sys::*;
use ze_report::ObjectKind;

use super::abi::{In, check_input, check_output};
use super::driver::Driver;
use super::{handles, losses};
use crate::checker::{Call, Entry, Outcome};

/// One argument of a call, by its C type.
#[derive(Clone, Copy, Debug)]
pub enum Parameter {
    Object(ObjectKind, usize),
    Device(usize),
    Driver(usize),
    /// A handle of a kind that is not tracked.
    OtherHandle(usize),
    Input(In<ze_base_desc_t>, ze_structure_type_t),
    Output(In<ze_base_desc_t>, ze_structure_type_t),
    Pointer(In<usize>),
    Plain,
}

impl Parameter {
    #[inline]
    pub fn handle(&self) -> Option<usize> {
        match *self {
            Self::Object(_, it) | Self::Device(it) | Self::Driver(it) | Self::OtherHandle(it) => {
                Some(it)
            }
            _ => None,
        }
    }

    /// A handle, or the address in a pointer.
    #[inline]
    pub(super) fn value(&self) -> Option<usize> {
        if let Self::Pointer(pointer) = self { Some(pointer.address()) } else { self.handle() }
    }

    /// The handles that may say which checker a call is for.
    #[inline]
    pub fn handles<'a>(entry: &'a Entry, parameters: &'a [Self]) -> impl Iterator<Item = usize> {
        // The linking functions have theirs in an array, and no other.
        let arrays = parameters.iter().zip(entry.parameters).filter_map(|pair| match pair {
            (Self::Pointer(array), &"phModules") => array.optional(),
            _ => None,
        });
        parameters.iter().filter_map(Self::handle).chain(arrays)
    }
}

/// The handler of a function that has no other: it checks what it can, and passes the call on.
pub fn unmodelled<D: Driver>(call: &mut Call<D>, parameters: &[Parameter]) -> Outcome {
    if !call.may_forward() {
        return Err(D::lacks_function(call));
    }
    let entry = call.entry();
    for (position, &parameter) in parameters.iter().enumerate() {
        let is_null = match parameter {
            Parameter::Input(it, _) | Parameter::Output(it, _) => it.is_null(),
            Parameter::Pointer(it) => it.is_null(),
            _ => parameter.handle().is_none_or(|handle| handle == 0),
        };
        // Outside the core API no handle is optional, and the driver looks for null pointers. A
        // function with a count takes arrays.
        let is_required = match entry.function {
            Some(_) => entry.requires(position),
            None if parameter.handle().is_some() => true,
            None => {
                !is_null && !entry.parameters.iter().any(|it| matches!(*it, "pCount" | "count"))
            }
        };
        match parameter {
            _ if is_null && !is_required => {}
            Parameter::Object(kind, handle) => drop(handles::find_id(call, handle, kind)?),
            Parameter::Device(handle) => drop(handles::device_at(call, handle)?),
            Parameter::Driver(handle) => handles::driver_at(call, handle)?,
            Parameter::OtherHandle(_) if is_null => return Err(handles::null(call, "object")),
            // One that is optional may be an array, of which only the driver knows the length.
            Parameter::Input(it, stype) if is_required => check_input(call, it, stype)?,
            Parameter::Output(it, stype) if is_required => check_output(call, it, stype)?,
            Parameter::Pointer(it) if is_null => drop(it.required(call)?),
            _ => {}
        }
    }
    call.forward()?;
    if entry.affects_order {
        losses::lose_objects(call, &format!("the checker does not follow {}", entry.name));
    }
    Ok(())
}

/// Sorts an argument by its type: `(&&&&Probe(argument, name)).parameter()`.
///
/// Method resolution takes off one `&` at a time, so it picks the first of these traits that fits.
#[allow(unsafe_code, reason = "the caller vouches for the pointers")]
pub mod probe {
    use std::any::TypeId;

    use super::*;

    #[derive(Debug)]
    pub struct Probe<T>(pub T, pub &'static str);

    macro_rules! levels {
        ($($level:ident)*) => {$(
            pub trait $level {
                /// # Safety
                ///
                /// A pointer is null, or valid during the call for what the specification does with it.
                unsafe fn parameter(&self) -> Parameter;
            }
        )*};
    }

    levels! { AsHandle AsStructure AsPointer AsPlain }

    impl<H: Handle> AsHandle for &&&Probe<H> {
        #[inline(always)]
        unsafe fn parameter(&self) -> Parameter {
            macro_rules! kinds {
                ($($handle:ty => $parameter:expr,)*) => {
                    $(if TypeId::of::<H>() == TypeId::of::<$handle>() { $parameter(self.0.addr()) } else)*
                    { Parameter::OtherHandle(self.0.addr()) }
                };
            }
            let object = |kind| move |handle| Parameter::Object(kind, handle);
            kinds! {
                ze_driver_handle_t => Parameter::Driver,
                ze_device_handle_t => Parameter::Device,
                ze_context_handle_t => object(ObjectKind::Context),
                ze_command_queue_handle_t => object(ObjectKind::Queue),
                ze_command_list_handle_t => object(ObjectKind::CommandList),
                ze_fence_handle_t => object(ObjectKind::Fence),
                ze_event_pool_handle_t => object(ObjectKind::EventPool),
                ze_event_handle_t => object(ObjectKind::Event),
                ze_image_handle_t => object(ObjectKind::Image),
                ze_sampler_handle_t => object(ObjectKind::Sampler),
                ze_module_handle_t => object(ObjectKind::Module),
                ze_module_build_log_handle_t => object(ObjectKind::BuildLog),
                ze_kernel_handle_t => object(ObjectKind::Kernel),
                ze_physical_mem_handle_t => object(ObjectKind::PhysicalMemory),
                ze_graph_handle_t => object(ObjectKind::Graph),
                ze_executable_graph_handle_t => object(ObjectKind::ExecutableGraph),
            }
        }
    }

    macro_rules! pointers {
        ($($level:ident for $probe:ty $(where $bound:ident)? => $parameter:expr;)*) => {$(
            impl<T $(: $bound)?> $level for $probe {
                #[inline(always)]
                unsafe fn parameter(&self) -> Parameter {
                    // SAFETY: the caller vouches for the pointer.
                    $parameter(unsafe { In::argument(self.0.expose_provenance(), self.1) })
                }
            }
        )*};
    }

    pointers! {
        AsStructure for &&Probe<*const T> where Structure => |it| Parameter::Input(it, T::STYPE);
        AsStructure for &&Probe<*mut T> where Structure => |it| Parameter::Output(it, T::STYPE);
        AsPointer for &Probe<*const T> => Parameter::Pointer;
        AsPointer for &Probe<*mut T> => Parameter::Pointer;
    }

    impl<T> AsPlain for Probe<T> {
        #[inline(always)]
        unsafe fn parameter(&self) -> Parameter {
            Parameter::Plain
        }
    }
}
