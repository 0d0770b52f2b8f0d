//! Reads the geometry of a Wavefront OBJ file.

use anyhow::{Context, Result, ensure};
use std::array::from_fn;

pub type Point = [f32; 3];

#[derive(Debug, PartialEq)]
pub struct Mesh {
    pub points: Vec<Point>,
    pub triangles: Vec<[u32; 3]>,
}

/// Only the positions and the faces, so that no flaw in a name, a material or a texture can matter.
fn geometry(text: &str) -> String {
    let lines = text.split(['\r', '\n']).filter_map(|line| line.split('#').next());
    let mut lines = lines.map(str::trim).filter(|line| !line.is_empty()).peekable();
    let mut kept = String::new();
    while let Some(mut line) = lines.next() {
        let mut words: Vec<_> = line.trim_end_matches('\\').split_whitespace().collect();
        // A backslash also ends a Windows folder, so it never joins a line that has a keyword.
        while line.ends_with('\\')
            && let Some(next) = lines.next_if(|next| !next.starts_with(char::is_alphabetic))
        {
            line = next;
            words.extend(line.trim_end_matches('\\').split_whitespace());
        }
        match words.first() {
            Some(&"v") => words.truncate(4),
            Some(&"f") => words = words.iter().filter_map(|word| word.split('/').next()).collect(),
            _ => continue,
        }
        kept += &(words.join(" ") + "\n");
    }
    kept
}

pub fn parse(bytes: &[u8]) -> Result<Mesh> {
    let text = geometry(&encoding_rs::UTF_8.decode(bytes).0);
    let options =
        tobj::LoadOptions { ignore_points: true, ignore_lines: true, ..Default::default() };
    let (mut models, _) =
        tobj::load_obj_buf(&mut text.as_bytes(), &options, |_| Ok(Default::default()))?;
    let tobj::Mesh { positions, indices, mut face_arities, .. } =
        models.pop().context("it is empty")?.mesh;
    ensure!(!indices.is_empty(), "it has no faces");
    if face_arities.is_empty() {
        face_arities = vec![3; indices.len() / 3];
    }
    let (points, mut triangles, mut rest) =
        (positions.as_chunks().0.to_vec(), Vec::new(), &indices[..]);
    for corners in face_arities {
        let face = rest.split_off(..corners as usize).context("a face is cut short")?;
        triangles.extend(triangulated(&points, face)?);
    }
    Ok(Mesh { points, triangles })
}

/// Twice the area of a polygon, seen along each axis.
pub fn normal(corners: &[Point]) -> [f64; 3] {
    let from_first =
        |point: &Point, axis: usize| f64::from(point[axis % 3]) - f64::from(corners[0][axis % 3]);
    let area = |axis: usize, [p, q]: &[Point; 2]| {
        from_first(p, axis + 1) * from_first(q, axis + 2)
            - from_first(p, axis + 2) * from_first(q, axis + 1)
    };
    from_fn(|axis| corners.array_windows().map(|edge| area(axis, edge)).sum())
}

/// A face may be concave, so a fan will not do.
fn triangulated(points: &[Point], face: &[u32]) -> Result<Vec<[u32; 3]>> {
    if let &[a, b, c] = face {
        return Ok(vec![[a, b, c]]);
    }
    let corners: Vec<Point> = face.iter().map(|&index| points[index as usize]).collect();
    let areas = normal(&corners).map(f64::abs);
    if !areas.iter().all(|area| area.is_finite()) {
        return Ok(Vec::new());
    }
    let facing = (0..3).max_by(|&one, &other| areas[one].total_cmp(&areas[other])).unwrap_or(0);
    let flat: Vec<f64> = corners
        .iter()
        .flat_map(|point| [1, 2].map(|turn| point[(facing + turn) % 3].into()))
        .collect();
    let ears = earcutr::earcut(&flat, &[], 2).context("a face cannot be cut into triangles")?;
    Ok(ears.as_chunks().0.iter().map(|ear: &[usize; 3]| ear.map(|corner| face[corner])).collect())
}
