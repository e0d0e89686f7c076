//! What one header declares, as plain data. Comments are left behind.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use syn::{Expr, FnArg, ForeignItem, GenericArgument, Item, Lit, Pat, PathArguments, ReturnType};

/// The types of the tracing layer, which no function of the API takes.
const TRACING_TYPES: &str = "ze_pfn.*Cb_t|_?ze_(.*_)?callbacks_t|_?ze_(command|context|device|driver|\
                             event|fence|image|init|kernel|mem|module|physical|sampler|virtual)_.*params_t";

/// The declarations of a header, in its order.
#[derive(Debug, Default)]
pub(crate) struct Api {
    pub(crate) constants: Vec<Constant>,
    pub(crate) aliases: Vec<Field>,
    pub(crate) handles: Vec<String>,
    pub(crate) enums: Vec<Enum>,
    pub(crate) structs: Vec<Struct>,
    pub(crate) functions: Vec<Function>,
}

/// A `#define` or an enumerator.
#[derive(Debug)]
pub(crate) struct Constant {
    pub(crate) name: String,
    pub(crate) value: Value,
}

#[derive(Debug)]
pub(crate) enum Value {
    Number(u64),
    Text(String),
}

#[derive(Debug)]
pub(crate) struct Enum {
    pub(crate) name: String,
    pub(crate) values: Vec<(String, u64)>,
}

#[derive(Debug)]
pub(crate) struct Struct {
    pub(crate) name: String,
    pub(crate) fields: Vec<Field>,
    /// The enumerator that belongs in its `stype` field.
    pub(crate) stype: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Function {
    pub(crate) name: String,
    pub(crate) parameters: Vec<Field>,
    pub(crate) returns: Type,
}

/// A name with a type: a member, a parameter or a `typedef`.
#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) ty: Type,
}

#[derive(Debug)]
pub(crate) enum Type {
    /// Declared by a header.
    Named(String),
    /// From `core::ffi`.
    Ffi(String),
    Primitive(String),
    Pointer {
        mutable: bool,
        to: Box<Type>,
    },
    Array(Box<Type>, u64),
    Callback {
        parameters: Vec<Type>,
        returns: Box<Type>,
    },
}

impl Api {
    /// Reads the declarations of `header` itself, without those of the files that it includes.
    pub(crate) fn read(header: &Path) -> Result<Self> {
        let text = fs::read_to_string(header).with_context(|| {
            format!("cannot read {}; --headers names the `level_zero` folder", header.display())
        })?;
        let file_name = header.file_name().context("a header has a name")?.to_string_lossy();
        let bindings = bindgen::builder()
            .header(header.to_string_lossy())
            // The headers of the layers name others from the top folder.
            .clang_arg(format!("-I{}", header.with_file_name("..").display()))
            .allowlist_file(format!(".*/{file_name}"))
            .allowlist_recursively(false)
            .blocklist_type(TRACING_TYPES)
            .generate_comments(false)
            .layout_tests(false)
            .prepend_enum_name(false)
            .formatter(bindgen::Formatter::None)
            .generate()
            .with_context(|| format!("clang cannot read {}", header.display()))?;

        let mut api = Self::default();
        let mut enumerators = HashMap::new();
        for item in syn::parse_file(&bindings.to_string())?.items {
            api.add(item, &mut enumerators)?;
        }
        api.assign_structure_types(&text);
        let handles: HashSet<_> = api.handles.iter().collect();
        api.structs.retain(|declared| !handles.contains(&declared.name));
        Ok(api)
    }

    /// bindgen writes an enum as its constants followed by an alias, so `enumerators` holds the
    /// constants until their alias comes.
    fn add(
        &mut self,
        item: Item,
        enumerators: &mut HashMap<String, Vec<(String, u64)>>,
    ) -> Result<()> {
        match item {
            Item::Const(item) => {
                let name = item.ident.to_string();
                match (Type::read(&item.ty), Value::read(&item.expr)?) {
                    (Ok(Type::Named(owner)), Value::Number(number)) => {
                        enumerators.entry(owner).or_default().push((name, number));
                    }
                    (_, value) => self.constants.push(Constant { name, value }),
                }
            }
            Item::Type(item) => {
                let name = public_name(&item.ident);
                match (enumerators.remove(&name), Type::read(&item.ty)?) {
                    (Some(values), _) => self.enums.push(Enum { name, values }),
                    (_, Type::Named(tag)) if tag == name => {}
                    (_, Type::Pointer { .. }) if name.ends_with("_handle_t") => {
                        self.handles.push(name);
                    }
                    (_, ty) => self.aliases.push(Field { name, ty }),
                }
            }
            // bindgen's helper for unions.
            Item::Struct(item) if !item.generics.params.is_empty() => {}
            Item::Struct(item) => self.structs.push(Struct::read(&item.ident, &item.fields)?),
            Item::ForeignMod(block) => {
                for item in block.items {
                    if let ForeignItem::Fn(function) = item {
                        self.functions.push(Function::read(&function.sig)?);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// The header ties an enumerator to its structure only in the comment that follows it.
    fn assign_structure_types(&mut self, header: &str) {
        for line in header.lines().map(str::trim) {
            let Some((enumerator, rest)) = line.split_once(" = ") else { continue };
            let Some((_, comment)) = rest.split_once("::") else { continue };
            let named = comment.split([' ', ',', '.']).next().unwrap_or_default();
            let alias = self.aliases.iter().find(|alias| alias.name == named);
            let named = alias.map_or_else(|| named.to_owned(), |alias| alias.ty.rust(""));
            if enumerator.contains("_STRUCTURE_TYPE_")
                && let Some(declared) = self.structs.iter_mut().find(|it| it.name == named)
                && declared.fields.first().is_some_and(|field| field.name == "stype")
            {
                declared.stype.get_or_insert_with(|| enumerator.to_owned());
            }
        }
    }
}

impl Struct {
    fn read(name: &syn::Ident, fields: &syn::Fields) -> Result<Self> {
        let fields = fields.iter().map(|field| {
            let name = field.ident.as_ref().context("a member has a name")?.to_string();
            Ok(Field { name, ty: Type::read(&field.ty)? })
        });
        let fields = fields.collect::<Result<_>>()?;
        Ok(Self { name: public_name(name), fields, stype: None })
    }
}

impl Function {
    fn read(signature: &syn::Signature) -> Result<Self> {
        let parameters = signature.inputs.iter().map(|input| match input {
            FnArg::Typed(input) if let Pat::Ident(name) = &*input.pat => {
                Ok(Field { name: name.ident.to_string(), ty: Type::read(&input.ty)? })
            }
            _ => bail!("`{}` has a parameter without a name", signature.ident),
        });
        Ok(Self {
            name: signature.ident.to_string(),
            parameters: parameters.collect::<Result<_>>()?,
            returns: Type::returned(&signature.output)?,
        })
    }
}

impl Value {
    fn read(expression: &Expr) -> Result<Self> {
        // bindgen writes `~0ULL` as -1.
        if let Expr::Unary(negated) = expression
            && let Self::Number(number) = Self::read(&negated.expr)?
        {
            return Ok(Self::Number(number.wrapping_neg()));
        }
        let Expr::Lit(literal) = expression else { bail!("a constant is not a literal") };
        Ok(match &literal.lit {
            Lit::Int(number) => Self::Number(number.base10_parse()?),
            Lit::ByteStr(text) => {
                Self::Text(String::from_utf8(text.value())?.trim_end_matches('\0').to_owned())
            }
            _ => bail!("a constant is neither a number nor a string"),
        })
    }
}

impl Type {
    fn read(ty: &syn::Type) -> Result<Self> {
        Ok(match ty {
            syn::Type::Ptr(pointer) => Self::Pointer {
                mutable: pointer.mutability.is_some(),
                to: Box::new(Self::read(&pointer.elem)?),
            },
            syn::Type::Array(array) if let Value::Number(length) = Value::read(&array.len)? => {
                Self::Array(Box::new(Self::read(&array.elem)?), length)
            }
            syn::Type::BareFn(function) => Self::Callback {
                parameters: (function.inputs.iter().map(|input| Self::read(&input.ty)))
                    .collect::<Result<_>>()?,
                returns: Box::new(Self::returned(&function.output)?),
            },
            syn::Type::Path(path) => Self::at(path.path.segments.last().context("empty path")?)?,
            _ => bail!("the header has a kind of type that the generator does not know"),
        })
    }

    fn at(segment: &syn::PathSegment) -> Result<Self> {
        // The one generic type is the `Option` around a function pointer.
        if let PathArguments::AngleBracketed(generics) = &segment.arguments
            && let Some(GenericArgument::Type(callback)) = generics.args.first()
        {
            return Self::read(callback);
        }
        let name = public_name(&segment.ident);
        Ok(match name {
            _ if name.starts_with("c_") => Self::Ffi(name),
            _ if name.starts_with("ze") => Self::Named(name),
            _ => Self::Primitive(name),
        })
    }

    fn returned(output: &ReturnType) -> Result<Self> {
        match output {
            ReturnType::Default => Ok(Self::Primitive("()".to_owned())),
            ReturnType::Type(_, ty) => Self::read(ty),
        }
    }

    /// The type as Rust source, with `prefix` before each name that a header declares.
    pub(crate) fn rust(&self, prefix: &str) -> String {
        match self {
            Self::Named(name) => format!("{prefix}{name}"),
            Self::Ffi(name) => format!("::core::ffi::{name}"),
            Self::Primitive(name) => name.clone(),
            Self::Pointer { mutable: true, to } => format!("*mut {}", to.rust(prefix)),
            Self::Pointer { mutable: false, to } => format!("*const {}", to.rust(prefix)),
            Self::Array(element, length) => format!("[{}; {length}]", element.rust(prefix)),
            Self::Callback { parameters, returns } => {
                let parameters: Vec<_> = parameters.iter().map(|ty| ty.rust(prefix)).collect();
                let arrow = format!(" -> {}", returns.rust(prefix));
                let arrow = arrow.trim_end_matches(" -> ()");
                format!("Option<unsafe extern \"C\" fn({}){arrow}>", parameters.join(", "))
            }
        }
    }
}

/// C declares `struct _x` and then `typedef`s it to `x`; Rust needs only `x`.
fn public_name(identifier: &syn::Ident) -> String {
    identifier.to_string().trim_start_matches('_').to_owned()
}
